#include "crashgen/subject/session.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "crashgen/sandbox/network.h"
#include "crashgen/subject/dump.h"
#include "crashgen/subject/native.h"
#include "util/process.h"

#define PRIVATE_DIRECTORY "/dev/shm/.powercut-tmp"

enum { MAX_DUMP = 256 << 20, KEPT_LOG = 256 << 10, NOT_FOUND = 127 };

enum {
    SHORTEST_PAUSE = G_TIME_SPAN_MILLISECOND,
    LEAST_PATIENCE = 2 * G_TIME_SPAN_SECOND,    /* with one try of `ready` */
    DYING_TIME = 200 * G_TIME_SPAN_MILLISECOND, /* a client may hear of a server's end before us */
};

typedef enum { STREAM_DUMP, STREAM_MESSAGES, STREAM_LOG, STREAMS } StreamName;

typedef struct {
    Fd from, to;
    GString *text;
} Stream;

/* It leads a process group. */
typedef struct {
    pid_t pid;
    Fd ended; /* -1 unless it is running */
    int wait_status;
    GTimeSpan cpu;
} Child;

struct Session {
    const Subject *subject;
    char *directory, **environment;
    bool changes_user;
    Stream streams[STREAMS];
    Child server;
    GTimeSpan allowed;
    int64_t deadline;
    Account account; /* with no text but its trouble, which may be NULL */
};

static GTimeSpan cpu_of(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * G_TIME_SPAN_SECOND +
           usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
}

static void set_variable(Session *self, const char *name, const char *value)
{
    self->environment = g_environ_setenv(self->environment, name, value, true);
}

static bool furnish(Session *self, GError **error)
{
    const Subject *subject = self->subject;
    const uid_t uid = self->changes_user ? subject->uid : (uid_t)-1;
    const gid_t gid = self->changes_user ? subject->gid : (gid_t)-1;
    if (mkdir(PRIVATE_DIRECTORY, S_IRWXU) != 0 || chown(PRIVATE_DIRECTORY, uid, gid) != 0)
        return fail_errno(error, "cannot make " PRIVATE_DIRECTORY);
    for (Stream *stream = self->streams; stream < self->streams + STREAMS; stream++) {
        Fd ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return fail_errno(error, "cannot make a pipe");
        stream->from = ends[0];
        stream->to = ends[1];
        /* Only its owner can open it again as /dev/stdout. */
        if (fcntl(stream->from, F_SETFL, O_NONBLOCK) != 0 || fchown(stream->to, uid, gid) != 0)
            return fail_errno(error, "cannot make a pipe");
    }
    const struct passwd *user = self->changes_user ? getpwuid(uid) : NULL;
    if (user) {
        set_variable(self, "HOME", user->pw_dir);
        set_variable(self, "USER", user->pw_name);
        set_variable(self, "LOGNAME", user->pw_name);
    }
    set_variable(self, "TMPDIR", PRIVATE_DIRECTORY);
    set_variable(self, "POWERCUT_DIR", self->directory);
    set_variable(self, "POWERCUT_HERE", subject->here);
    return true;
}

Session *session_new(const Subject *subject, GError **error)
{
    const char *given = g_getenv("POWERCUT_DIR");
    if (subject->filesystem && !native_mount(subject, given, error))
        return NULL;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    g_autoptr(Session) self = g_new(Session, 1);
    *self = (Session){.subject = subject,
                      .directory = g_strdup(subject->filesystem ? NATIVE_DIRECTORY : given),
                      .environment = g_get_environ(),
                      .changes_user = geteuid() == 0 && subject->uid != 0,
                      .server.ended = -1};
    for (StreamName name = 0; name < STREAMS; name++)
        self->streams[name] = (Stream){.from = -1, .to = -1, .text = g_string_new(NULL)};
    return furnish(self, error) ? g_steal_pointer(&self) : NULL;
}

void session_end(Session *self)
{
    if (self->server.ended >= 0)
        kill(-self->server.pid, SIGKILL);
    fd_close(&self->server.ended);
    process_end_descendants();
}

void session_free(Session *self)
{
    session_end(self);
    file_remove_all(AT_FDCWD, PRIVATE_DIRECTORY); /* spares the sandbox new namespaces */
    for (Stream *stream = self->streams; stream < self->streams + STREAMS; stream++) {
        fd_close(&stream->from);
        fd_close(&stream->to);
        g_string_free(stream->text, true);
    }
    account_clear(&self->account);
    g_strfreev(self->environment);
    g_free(self->directory);
    g_free(self);
}

void session_allow(Session *self, GTimeSpan time)
{
    self->allowed = time;
    self->deadline = g_get_monotonic_time() + time;
}

bool session_is_out_of_time(const Session *self)
{
    return g_get_monotonic_time() >= self->deadline;
}

G_NORETURN static void execute(const Session *self, char *script, Fd output, Fd errors)
{
    const Subject *subject = self->subject;
    setsid();
    if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
        (!self->changes_user ||
         (setgroups(0, NULL) == 0 && setgid(subject->gid) == 0 && setuid(subject->uid) == 0)) &&
        chdir(self->directory) == 0)
        execve("/bin/sh", (char *[]){"sh", "-c", script, NULL}, self->environment);
    note("cannot start a shell in %s: %s", self->directory, g_strerror(errno));
    _exit(NOT_FOUND - 1);
}

static Child start(const Session *self, const char *command, StreamName output, StreamName errors)
{
    const char *prelude = self->subject->commands[ROLE_PRELUDE];
    g_autofree char *script = g_strconcat(prelude ?: "", prelude ? "\n" : "", command, NULL);
    const pid_t pid = fork();
    if (pid == 0)
        execute(self, script, self->streams[output].to, self->streams[errors].to);
    const Fd ended = pid < 0 ? -1 : pidfd_open(pid, 0);
    if (ended < 0) { /* this says nothing about the state, so there must be no account */
        note("cannot start a shell: %s", g_strerror(errno));
        _exit(1);
    }
    return (Child){.pid = pid, .ended = ended};
}

static void reap(Child *child)
{
    struct rusage usage = {0};
    wait4(child->pid, &child->wait_status, 0, &usage);
    child->cpu = cpu_of(&usage);
    fd_close(&child->ended);
}

static void abandon(Child *child)
{
    kill(child->pid, SIGKILL); /* it may not have its group yet */
    kill(-child->pid, SIGKILL);
    reap(child);
}

/* One read empties a pipe of any size that an ordinary user can give it. */
static void collect(Session *self, StreamName name)
{
    static char chunk[1 << 20];
    GString *text = self->streams[name].text;
    const ssize_t count = read(self->streams[name].from, chunk, sizeof chunk);
    g_string_append_len(text, chunk, MAX(count, 0));
    if (name != STREAM_DUMP && text->len > 2 * (size_t)KEPT_LOG)
        g_string_erase(text, 0, (gssize)(text->len - KEPT_LOG));
}

typedef enum { CHILD_ENDED, SERVER_ENDED, TIME_IS_UP, DUMP_IS_TOO_LONG } Event;

/* `child` may be NULL. What has ended is reaped. */
static Event await(Session *self, Child *child, int64_t until)
{
    enum { CHILD = STREAMS, SERVER, EVENTS };
    struct pollfd events[EVENTS] = {[CHILD] = {.fd = child ? child->ended : -1, .events = POLLIN},
                                    [SERVER] = {.fd = self->server.ended, .events = POLLIN}};
    for (StreamName name = 0; name < STREAMS; name++)
        events[name] = (struct pollfd){.fd = self->streams[name].from, .events = POLLIN};
    for (;;) {
        const int64_t left = MIN(until, self->deadline) - g_get_monotonic_time();
        if (left <= 0)
            return TIME_IS_UP;
        if (poll(events, EVENTS, (int)MIN(left / 1000 + 1, 60000)) <= 0)
            continue;
        const bool has_end = events[CHILD].revents || events[SERVER].revents;
        for (StreamName name = 0; name < STREAMS; name++)
            if (events[name].revents || has_end)
                collect(self, name);
        if (self->streams[STREAM_DUMP].text->len > MAX_DUMP)
            return DUMP_IS_TOO_LONG;
        if (child && events[CHILD].revents) {
            reap(child);
            return CHILD_ENDED;
        }
        if (events[SERVER].revents) {
            reap(&self->server);
            return SERVER_ENDED;
        }
    }
}

G_GNUC_PRINTF(4, 5)
static bool complain(Session *self, Role role, int wait_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    self->account.trouble = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    self->account.role = role;
    self->account.wait_status = wait_status;
    return false;
}

static bool complain_of_server(Session *self, const char *when, const char *what)
{
    const int status = self->server.wait_status;
    g_autofree char *end = process_describe_end(status);
    return complain(self, ROLE_SERVE, status, "the server %s %s %s", end, when, what);
}

static double seconds_allowed(const Session *self)
{
    return (double)self->allowed / G_TIME_SPAN_SECOND;
}

static void forget_last_command(Session *self)
{
    g_clear_pointer(&self->account.trouble, g_free);
    g_string_truncate(self->streams[STREAM_DUMP].text, 0);
    g_string_truncate(self->streams[STREAM_MESSAGES].text, 0);
}

/* `name` is for the trouble. */
static bool run(Session *self, Role role, const char *command, const char *name)
{
    forget_last_command(self);
    Child child =
        start(self, command, role == ROLE_DUMP ? STREAM_DUMP : STREAM_MESSAGES, STREAM_MESSAGES);
    const Event event = await(self, &child, self->deadline);
    if (event != CHILD_ENDED)
        abandon(&child);
    else if (!child.wait_status)
        return true;
    if (event == TIME_IS_UP)
        return complain(self, role, 0, "%s did not end within %.3g s", name, seconds_allowed(self));
    if (event == DUMP_IS_TOO_LONG)
        return complain(self, role, 0, "%s prints more than %d MiB", name, MAX_DUMP >> 20);
    if (event == SERVER_ENDED ||
        (self->server.ended >= 0 &&
         await(self, NULL, g_get_monotonic_time() + DYING_TIME) == SERVER_ENDED))
        return complain_of_server(self, "during", name);
    g_autofree char *end = process_describe_end(child.wait_status);
    return complain(self, role, child.wait_status, "%s %s", name, end);
}

bool session_run(Session *self, Role role)
{
    const char *command = self->subject->commands[role];
    g_autofree char *name = g_strconcat("the ", role_names[role], NULL);
    return !command || run(self, role, command, name);
}

bool session_run_step(Session *self, guint step)
{
    g_autofree char *name = g_strdup_printf("step %u", step);
    self->account.step = step;
    return run(self, ROLE_STEP, self->subject->steps->pdata[step - 1], name);
}

static bool was_not_found(int wait_status)
{
    return wait_status == W_EXITCODE(NOT_FOUND, 0);
}

static GTimeSpan pause_after(GTimeSpan wait)
{
    return MAX(wait / 8, SHORTEST_PAUSE);
}

/* A client can cost a tenth of its server's start, and this far less. It gives up in time for a
 * try, since `ready` has the last word. */
static Event await_listener(Session *self, int64_t began)
{
    const int64_t start = g_get_monotonic_time();
    const int64_t until = start + MIN(LEAST_PATIENCE, (self->deadline - start) / 2);
    for (int64_t now = start; self->subject->listens && now < until && !network_has_listener();
         now = g_get_monotonic_time())
        if (await(self, NULL, MIN(until, now + pause_after(now - began))) == SERVER_ENDED)
            return SERVER_ENDED;
    return TIME_IS_UP;
}

static bool complain_of_early_end(Session *self)
{
    forget_last_command(self);
    return complain_of_server(self, "before", "it was ready");
}

/* A try that hangs, as a client may on a server that is half up, makes way for another. Pauses keep
 * the tries to a third of a core, and the delay to about an eighth of the wait. */
static bool await_readiness(Session *self)
{
    const int64_t began = g_get_monotonic_time();
    while (!session_is_out_of_time(self)) {
        if (await_listener(self, began) == SERVER_ENDED)
            return complain_of_early_end(self);
        const int64_t now = g_get_monotonic_time();
        forget_last_command(self);
        Child try =
            start(self, self->subject->commands[ROLE_READY], STREAM_MESSAGES, STREAM_MESSAGES);
        Event event = await(self, &try, now + MAX(LEAST_PATIENCE, now - began));
        if (event != CHILD_ENDED)
            abandon(&try);
        else if (!try.wait_status)
            return true;
        else if (was_not_found(try.wait_status))
            return complain(self, ROLE_READY, try.wait_status, "`ready` cannot be run");
        const GTimeSpan pause = MAX(2 * try.cpu, pause_after(now - began));
        if (event == CHILD_ENDED)
            event = await(self, NULL, g_get_monotonic_time() + pause);
        if (event == SERVER_ENDED)
            return complain_of_early_end(self);
    }
    return complain(self, ROLE_READY, 0, "the server was not ready within %.3g s",
                    seconds_allowed(self));
}

bool session_start_server(Session *self)
{
    char *const *commands = self->subject->commands;
    if (commands[ROLE_SERVE])
        self->server = start(self, commands[ROLE_SERVE], STREAM_LOG, STREAM_LOG);
    if (commands[ROLE_READY] && !await_readiness(self))
        return false;
    self->account.has_listened =
        commands[ROLE_SERVE] && !self->subject->shares_network && network_has_listener();
    return true;
}

void session_stop_server(Session *self)
{
    if (self->server.ended < 0)
        return;
    const pid_t group = self->server.pid;
    kill(-group, SIGTERM);
    if (await(self, NULL, self->deadline) != SERVER_ENDED)
        return;
    /* That may have been only the shell around it. */
    while (waitpid(-group, NULL, WNOHANG) >= 0 && g_get_monotonic_time() < self->deadline)
        await(self, NULL, g_get_monotonic_time() + SHORTEST_PAUSE);
}

bool session_recover(Session *self)
{
    const bool has_repair_ended =
        session_run(self, ROLE_REPAIR) ||
        (self->account.wait_status && !was_not_found(self->account.wait_status));
    return has_repair_ended && session_start_server(self) &&
           session_run(self, self->subject->commands[ROLE_DUMP] ? ROLE_DUMP : ROLE_CHECK);
}

static char *tail_of(const Session *self, StreamName name)
{
    const GString *text = self->streams[name].text;
    return log_tail(text->str, text->len, G_MAXUINT, MAX_TAIL);
}

void session_tell(const Session *self, GString *text)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    g_auto(Account) account = self->account;
    account.trouble = g_strdup(account.trouble ?: "");
    account.dump = dump_abridge(self->streams[STREAM_DUMP].text);
    account.messages = tail_of(self, STREAM_MESSAGES);
    account.log = tail_of(self, STREAM_LOG);
    account.cpu = cpu_of(&usage);
    account.memory = (uint64_t)usage.ru_maxrss << 10;
    account_write(&account, text);
}
