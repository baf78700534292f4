#include "workloads/file/rehearsal.h"

#include <fcntl.h>
#include <time.h>

#include "crashgen/campaign/progress.h"
#include "crashgen/check/examiner.h"
#include "crashgen/subject/dump.h"
#include "crashgen/subject/native.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/clock.h"
#include "workloads/file/driver.h"

enum { TIME_TO_START = 30 * G_TIME_SPAN_SECOND, LOG_LINES = 12 };

static bool blame_account(const TargetFile *file, const Account *account, const char *occasion,
                          GError **error)
{
    const guint line = account->role == ROLE_STEP
                           ? g_array_index(file->step_lines, guint, account->step - 1)
                           : file->lines[account->role];
    const char *hint = "";
    if (account->role == ROLE_SERVE && !account->wait_status)
        hint = "a server must stay in the foreground: ";
    g_autoptr(GString) text = g_string_new(NULL);
    account_explain(account, LOG_LINES, text);
    return target_file_blame(file, line, error, "%s%s%s", hint, occasion, text->str);
}

static bool blame_dump(const TargetFile *file, const char *sentence, const char *first,
                       const char *second, GError **error)
{
    g_autoptr(GString) diff = g_string_new(NULL);
    dump_append_diff(diff, first, second);
    return target_file_blame(file, file->lines[ROLE_DUMP], error, "%s:\n%s", sentence, diff->str);
}

static bool set_up(const TargetFile *file, const RehearsalOptions *options, const Scratch *scratch,
                   const char *directory, GError **error)
{
    const Subject *subject = file->subject;
    if (geteuid() == 0 && chown(directory, subject->uid, subject->gid) != 0)
        return fail_errno(error, "cannot give %s to %s", directory, file->user.text ?: "root");
    if (subject->filesystem && !native_format(&options->native, directory, error))
        return false;
    if (!subject->commands[ROLE_SETUP] && !subject->filesystem)
        return true;
    progress_say("%s: setup", file->name);
    g_autoptr(GArray) accounts = drive_setup(subject, scratch, directory, error);
    return accounts && (!account_has_trouble(&ARRAY_LAST(accounts, Account)) ||
                        blame_account(file, &ARRAY_LAST(accounts, Account), "", error));
}

static GArray *record_steps(const TargetFile *file, RecordingOptions options,
                            const Scratch *scratch, Trace **trace, GError **error)
{
    progress_say("%s: recording", file->name);
    options.workload = file->name;
    options.discard = true;
    options.starts_workload = true;
    Recording *recording = recording_start(&options, error);
    if (!recording)
        return NULL;
    g_autoptr(GArray) accounts = drive_steps(file->subject, scratch, recording, error);
    if (!recording_finish(recording, accounts ? trace : NULL, accounts ? error : NULL))
        return NULL;
    return g_steal_pointer(&accounts);
}

static bool dump_at(Checker *examiner, Cursor *cursor, Seq cut, GArray *accounts, GError **error)
{
    g_array_set_size(accounts, accounts->len + 1);
    return examine(examiner, cursor_seek(cursor, cut), CHECK_AFRESH, &ARRAY_LAST(accounts, Account),
                   NULL, error);
}

/* The accounts that the driver would give, from the states in the trace. */
static bool dump_states(Checker *examiner, const Trace *trace, GArray *accounts, GError **error)
{
    g_auto(Cursor) cursor = cursor_new(trace);
    g_array_set_size(accounts, 0);
    Seq last = 0;
    for (Seq cut = 0; cut <= trace->last; cut++) {
        g_autofree char *ack =
            cut && trace_op(trace, cut)->kind == OP_ACK ? op_ack_text(trace_op(trace, cut)) : NULL;
        if (cut && !g_str_has_prefix(ack ?: "", STEP_ACK_PREFIX))
            continue;
        if (!dump_at(examiner, &cursor, cut, accounts, error))
            return false;
        const Account *account = &ARRAY_LAST(accounts, Account);
        if (account_has_trouble(account) && (cut || !account_is_of_empty_start(account)))
            return true;
        last = cut;
    }
    return dump_at(examiner, &cursor, last, accounts, error);
}

static bool check_accounts(const TargetFile *file, const GArray *accounts, GError **error)
{
    const Account *last = &ARRAY_LAST(accounts, Account);
    if (!account_has_trouble(last))
        return true;
    g_autofree char *occasion =
        last->role == ROLE_DUMP && accounts->len > 1
            ? g_strdup_printf("after step %u, with no crash, ",
                              MIN(accounts->len - 1, file->subject->steps->len))
            : NULL;
    return blame_account(file, last, occasion ?: "", error);
}

static bool adopt_dumps(const TargetFile *file, const GArray *accounts, GError **error)
{
    Subject *subject = file->subject;
    if (accounts->len != subject->steps->len + 2)
        return target_file_blame(file, file->lines[ROLE_DUMP], error,
                                 "with a dump, the steps must write nothing to $POWERCUT_ACKS");
    const Account *each = &g_array_index(accounts, Account, 0);
    subject->first_failure = account_has_trouble(each) ? account_failure(each) : NULL;
    if (!subject_compares_dumps(subject))
        return true;
    bool has_changed = subject->first_failure != NULL;
    for (guint step = 0; step <= subject->steps->len; step++) {
        g_ptr_array_add(subject->dumps, g_strdup(each[step].dump));
        has_changed |= strcmp(each[step].dump, each[0].dump) != 0;
    }
    const char *last = each[subject->steps->len].dump, *again = ARRAY_LAST(accounts, Account).dump;
    if (strcmp(last, again) != 0)
        return blame_dump(file,
                          "the dump differs between two runs on one state; sort it, and leave out "
                          "times and the like",
                          last, again, error);
    return has_changed ||
           target_file_blame(
               file, file->lines[ROLE_DUMP], error,
               "no step changes the dump, so it would prove nothing. If it only has to "
               "succeed, say `promise: opens`");
}

static GTimeSpan cpu_of_this_thread(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time_from_timespec(time) / 1000;
}

static bool recover_final_state(const TargetFile *file, Checker *examiner, Rehearsal *rehearsal,
                                GError **error)
{
    const Subject *subject = file->subject;
    g_auto(Cursor) cursor = cursor_new(rehearsal->trace);
    const Tree *tree = cursor_seek(&cursor, rehearsal->trace->last);
    g_auto(Account) account = {0};
    const int64_t began = g_get_monotonic_time(), cpu_before = cpu_of_this_thread();
    if (!examine(examiner, tree, CHECK_AFRESH, &account, NULL, error))
        return false;
    rehearsal->time = g_get_monotonic_time() - began;
    rehearsal->cpu = account.cpu + cpu_of_this_thread() - cpu_before; /* which serves the files */
    rehearsal->memory = account.memory;
    if (account_has_trouble(&account))
        return blame_account(file, &account, "on the final state, with nothing lost, ", error);
    if (!subject_compares_dumps(subject) || subject->promise == PROMISE_PREFIX)
        return true;
    const char *expected = subject->dumps->pdata[subject->steps->len];
    return strcmp(expected, account.dump) == 0 ||
           blame_dump(file,
                      "the dump differs between two runs on one state, with only a clean restart "
                      "between them",
                      expected, account.dump, error);
}

static bool learn(const TargetFile *file, GArray *accounts, Rehearsal *rehearsal, GError **error)
{
    const Subject *subject = file->subject;
    const CheckerSpec spec = {.timeout = subject->timeout,
                              .shares_network = subject->shares_network};
    g_autoptr(Checker) examiner = examiner_new(subject, &spec, rehearsal->trace, error);
    if (!examiner)
        return false;
    progress_say("%s: recovering with nothing lost", file->name);
    const bool has_dump = subject->commands[ROLE_DUMP];
    if (has_dump && !driver_takes_dumps(subject) &&
        !(dump_states(examiner, rehearsal->trace, accounts, error) &&
          check_accounts(file, accounts, error)))
        return false;
    return (!has_dump || adopt_dumps(file, accounts, error)) &&
           recover_final_state(file, examiner, rehearsal, error);
}

bool rehearse(TargetFile *file, const RehearsalOptions *options, const Scratch *scratch,
              Rehearsal *rehearsal, GError **error)
{
    Subject *subject = file->subject;
    subject->filesystem = g_strdup(options->native.type);
    subject->mount_options = g_strdup(options->native.type ? options->native.mount_options : NULL);
    subject->timeout = options->timeout ?: TIME_TO_START;
    subject->shares_network = options->shares_network;
    g_autofree char *directory = scratch_subdirectory(scratch, "data", error);
    if (!directory || !set_up(file, options, scratch, directory, error))
        return false;
    RecordingOptions recording = options->recording;
    recording.directory = directory;
    g_autoptr(GArray) accounts = record_steps(file, recording, scratch, &rehearsal->trace, error);
    if (!accounts || !check_accounts(file, accounts, error))
        return false;
    subject->listens = ARRAY_LAST(accounts, Account).has_listened;
    return learn(file, accounts, rehearsal, error);
}
