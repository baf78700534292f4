#include "workloads/file/driver.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "crashgen/sandbox/isolation.h"
#include "crashgen/sandbox/network.h"
#include "crashgen/subject/native.h"
#include "crashgen/subject/session.h"
#include "fs/record/workload.h"
#include "util/array.h"
#include "util/helper.h"
#include "util/interrupt.h"
#include "util/process.h"

/* A timeout may be meant for a quick recovery, and is then too short for the workload. */
enum { LEAST_FOR_COMMAND = 120 * G_TIME_SPAN_SECOND, SHUTDOWN_TIME = 10 * G_TIME_SPAN_SECOND };

/* The helper finds the subject in the file, and leaves the accounts there. */
enum { ARGUMENT_FILE, ARGUMENT_ROLE };

typedef struct {
    const Subject *subject;
    Session *session;
    GString *accounts;
    GError *error;
} Driver;

static void allow_command(const Driver *self)
{
    session_allow(self->session, MAX(self->subject->timeout, LEAST_FOR_COMMAND));
}

static bool take_dump(Driver *self)
{
    const bool is_live = self->subject->commands[ROLE_SERVE];
    if (!driver_takes_dumps(self->subject))
        return true;
    if (!is_live && !native_cover_with_copy(&self->error))
        return false;
    allow_command(self);
    const bool ok =
        is_live ? session_run(self->session, ROLE_DUMP) : session_recover(self->session);
    if (!is_live)
        native_uncover();
    session_tell(self->session, self->accounts);
    return ok;
}

bool account_is_of_empty_start(const Account *account)
{
    return account->role == ROLE_DUMP && account->wait_status && WIFEXITED(account->wait_status);
}

static bool take_first_dump(Driver *self)
{
    g_auto(Account) account = {0};
    return take_dump(self) ||
           (account_read(self->accounts->str, &account) && account_is_of_empty_start(&account));
}

static off_t size_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return status.st_size;
}

/* A check gets the bare number, and none if the step has made promises of its own. */
static bool run_step(Driver *self, guint step)
{
    const char *path = g_getenv("POWERCUT_ACKS");
    const bool has_check = self->subject->commands[ROLE_CHECK];
    g_auto(Fd) acks = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    const off_t before = size_of(path);
    allow_command(self);
    if (!session_run_step(self->session, step)) {
        session_tell(self->session, self->accounts);
        return false;
    }
    return (has_check && size_of(path) != before) ||
           dprintf(acks, "%s%u\n", has_check ? "" : STEP_ACK_PREFIX, step) > 0 ||
           fail_errno(&self->error, "cannot acknowledge step %u", step);
}

static void run_steps(Driver *self)
{
    session_allow(self->session, self->subject->timeout);
    if (!session_start_server(self->session)) {
        session_tell(self->session, self->accounts);
        return;
    }
    bool ok = take_first_dump(self);
    for (guint step = 1; ok && step <= self->subject->steps->len; step++)
        ok = run_step(self, step) && take_dump(self);
    if (!ok || !take_dump(self))
        return;
    if (!driver_takes_dumps(self->subject))
        session_tell(self->session, self->accounts);
    /* So the final state is one that any program should get right. */
    session_allow(self->session, SHUTDOWN_TIME);
    session_stop_server(self->session);
}

static void run_setup(const Driver *self)
{
    allow_command(self);
    session_run(self->session, ROLE_SETUP);
    session_tell(self->session, self->accounts);
}

/* What it makes lasts as long as the process. */
static bool isolate(const Subject *subject, GError **error)
{
    return isolation_leave_machine(error) && isolation_new(error) &&
           (subject->shares_network || network_new(error));
}

static bool drive_file(const char *path, const char *role, GError **error)
{
    g_autofree char *json = NULL;
    g_autoptr(Subject) subject =
        g_file_get_contents(path, &json, NULL, error) ? subject_read(json, error) : NULL;
    g_autoptr(Session) session =
        subject && isolate(subject, error) ? session_new(subject, error) : NULL;
    if (!session)
        return false;
    g_autoptr(GString) accounts = g_string_new(NULL);
    Driver self = {.subject = subject, .session = session, .accounts = accounts};
    if (strcmp(role, role_names[ROLE_SETUP]) == 0)
        run_setup(&self);
    else
        run_steps(&self);
    if (!self.error)
        return g_file_set_contents_full(path, accounts->str, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                        0600, error);
    g_propagate_error(error, self.error);
    return false;
}

static int driver_main(char **arguments)
{
    g_autoptr(GError) error = NULL;
    if (!drive_file(arguments[ARGUMENT_FILE], arguments[ARGUMENT_ROLE], &error))
        note("%s", error->message);
    return error != NULL;
}
HELPER(driver_helper, "driver", driver_main);

GArray *accounts_new(void)
{
    GArray *accounts = ARRAY_NEW(Account);
    g_array_set_clear_func(accounts, (GDestroyNotify)account_clear);
    return accounts;
}

static GArray *read_accounts(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    GArray *accounts = accounts_new();
    Account account;
    for (const char *rest = text; (rest = account_read(rest, &account));)
        g_array_append_val(accounts, account);
    g_assert(accounts->len);
    return accounts;
}

static GArray *drive(const Subject *subject, const Scratch *scratch, Role role,
                     Recording *recording, char **environment, GError **error)
{
    g_autofree char *path = g_build_filename(scratch->path, "driver", NULL);
    g_autofree char *json = subject_write(subject);
    if (!g_file_set_contents_full(path, json, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return NULL;
    g_auto(GStrv) command =
        helper_command(&driver_helper, (const char *[]){path, role_names[role], NULL});
    Workload *workload =
        workload_start(recording, (Program){.command = command, .environment = environment}, error);
    if (!workload)
        return NULL;
    const int status = workload_wait(workload);
    if (status == 0 && !interrupt_signal())
        return read_accounts(path, error);
    g_autofree char *end = process_describe_end(status);
    error_set(error, 0, "the process that runs the %s %s", role_names[role], end);
    return NULL;
}

GArray *drive_setup(const Subject *subject, const Scratch *scratch, const char *directory,
                    GError **error)
{
    g_autofree char *variable = g_strconcat("POWERCUT_DIR=", directory, NULL);
    return drive(subject, scratch, ROLE_SETUP, NULL, (char *[]){variable, NULL}, error);
}

GArray *drive_steps(const Subject *subject, const Scratch *scratch, Recording *recording,
                    GError **error)
{
    return drive(subject, scratch, ROLE_STEP, recording, NULL, error);
}
