#include "fs/process/supervisor.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "util/array.h"
#include "util/helper.h"
#include "util/process.h"

/* A pipeline's tail may be about to end by itself. A server needs longer to shut down. */
enum { LINGER = 200 * G_TIME_SPAN_MILLISECOND, GRACE = 5 * G_TIME_SPAN_SECOND };

/* The helper's arguments. The environment follows, then "--" and the command. */
enum { PARENT, REPORT_FD, OUTPUT_TO_ERRORS, SERVER_LOG, UID, GID, FIXED_ARGUMENTS };

static int number_of(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static bool become_server(char **arguments)
{
    const Fd log = open(arguments[SERVER_LOG], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    setsid(); /* Ctrl-C is for powercut, which then stops the server */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0 || chdir("/") != 0)
        return false;
    return geteuid() != 0 ||
           (setgroups(0, NULL) == 0 && setgid((gid_t)number_of(arguments[GID])) == 0 &&
            setuid((uid_t)number_of(arguments[UID])) == 0);
}

/* Returns only on an error, with errno set. */
static void execute(char **arguments)
{
    char **word = arguments + FIXED_ARGUMENTS;
    for (; strcmp(*word, "--") != 0; word++)
        putenv(*word);
    /* By its path, so that a working directory inside the mount is entered again. */
    g_autofree char *here = getcwd(NULL, 0);
    if (*arguments[SERVER_LOG] ? !become_server(arguments)
                               : here && chdir(here) != 0 && errno != EACCES)
        return;
    if (number_of(arguments[OUTPUT_TO_ERRORS]))
        dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(word[1], word + 1);
}

typedef struct {
    pid_t parent, command; /* the second is 0 once it has ended */
    int status;
    sigset_t signals;
} Watch;

typedef enum { COMMAND_ENDED, ALL_ENDED, TIME_IS_UP, CALLED_OFF } Event;

/* A signal from powercut is for the command; once that has ended, it calls the waiting off. */
static Event wait_for_event(Watch *watch, GTimeSpan patience)
{
    const int64_t deadline = g_get_monotonic_time() + patience;
    while (getppid() == watch->parent) {
        int status;
        const pid_t ended = waitpid(-1, &status, WNOHANG | __WALL);
        if (ended < 0)
            return ALL_ENDED;
        if (ended > 0 && ended == watch->command) {
            watch->status = status;
            watch->command = 0;
            return COMMAND_ENDED;
        }
        const int64_t left = deadline - g_get_monotonic_time();
        if (left <= 0)
            return TIME_IS_UP;
        const struct timespec timeout = {.tv_sec = left / G_USEC_PER_SEC,
                                         .tv_nsec = left % G_USEC_PER_SEC * 1000};
        siginfo_t event;
        if (ended || sigtimedwait(&watch->signals, &event, &timeout) < 0 ||
            event.si_signo == SIGCHLD || event.si_pid != watch->parent)
            continue;
        if (!watch->command)
            break;
        kill(watch->command, event.si_signo);
    }
    return CALLED_OFF;
}

static void stop_leftovers(Watch *watch)
{
    if (wait_for_event(watch, LINGER) != TIME_IS_UP)
        return;
    g_autoptr(GArray) left = process_descendants();
    note("the workload left %u process%s running; asking %s to stop", left->len,
         left->len == 1 ? "" : "es", left->len == 1 ? "it" : "them");
    ARRAY_EACH (const pid_t, pid, left) {
        kill(*pid, SIGTERM);
        kill(*pid, SIGCONT);
    }
    if (wait_for_event(watch, GRACE) == TIME_IS_UP)
        note("killing what did not stop within %d seconds", (int)(GRACE / G_TIME_SPAN_SECOND));
}

static int end_as(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    return WEXITSTATUS(status);
}

/* The errno of the exec, or 0. */
static int start_command(Watch *watch, char **arguments, const sigset_t *mask)
{
    Fd failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return errno;
    watch->command = fork();
    int cause = watch->command < 0 ? errno : 0;
    if (watch->command == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execute(arguments);
        cause = errno;
        _exit(write(failure[1], &cause, sizeof cause) > 0 ? 127 : 126);
    }
    fd_close(&failure[1]);
    const bool has_failed = watch->command < 0 || read(failure[0], &cause, sizeof cause) > 0;
    fd_close(&failure[0]);
    return has_failed ? cause : 0;
}

static int supervise(char **arguments)
{
    Watch watch = {.parent = number_of(arguments[PARENT]), .status = W_EXITCODE(0, SIGKILL)};
    Fd report = number_of(arguments[REPORT_FD]);
    sigset_t before;
    sigfillset(&watch.signals);
    sigdelset(&watch.signals, SIGTSTP); /* Ctrl-Z stops the whole group */
    sigprocmask(SIG_SETMASK, &watch.signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* This also comes when the thread that started us ends, so it is only a reason to look. */
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    fcntl(report, F_SETFD, FD_CLOEXEC);
    const int cause = start_command(&watch, arguments, &before);
    Event event = write(report, &cause, sizeof cause) > 0 && !cause && chdir("/") == 0 ? TIME_IS_UP
                                                                                       : CALLED_OFF;
    while (event == TIME_IS_UP)
        event = wait_for_event(&watch, G_TIME_SPAN_DAY);
    fd_close(&report);
    if (event == COMMAND_ENDED)
        stop_leftovers(&watch);
    process_end_descendants();
    return end_as(watch.status);
}

HELPER(supervisor_helper, "supervisor", supervise);

static void add_number(GStrvBuilder *builder, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    g_strv_builder_add(builder, text);
}

static char **arguments_for(const Program *program, Fd report)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_number(builder, getpid());
    add_number(builder, report);
    add_number(builder, program->output_to_errors);
    g_strv_builder_add(builder, program->server_log ?: "");
    add_number(builder, program->uid);
    add_number(builder, program->gid);
    if (program->environment)
        g_strv_builder_addv(builder, (const char **)program->environment);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)program->command);
    return g_strv_builder_end(builder);
}

bool supervisor_start(Supervisor *supervisor, const Program *program, GError **error)
{
    Fd report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start %s", program->command[0]);
    g_auto(GStrv) arguments = arguments_for(program, report[1]);
    *supervisor =
        (Supervisor){.pid = helper_start_beside(&supervisor_helper, (const char *const *)arguments,
                                                report[1], error),
                     .command_ended = report[0]};
    fd_close(&report[1]);
    int cause = ESRCH;
    if (supervisor->pid > 0 && read(report[0], &cause, sizeof cause) > 0 && !cause)
        return true;
    fd_close(&supervisor->command_ended);
    if (supervisor->pid > 0) {
        waitpid(supervisor->pid, NULL, 0);
        error_set(error, cause, "cannot start %s", program->command[0]);
    }
    return false;
}
