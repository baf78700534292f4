/* The answer to a request is a string: empty, or what went wrong. */
#include "fs/record/builtin.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fs/record/recording.h"
#include "util/interrupt.h"
#include "util/process.h"

enum { LONGEST_ANSWER = 4096 };

struct Builtin {
    pid_t pid; /* -1 once it has ended */
    Fd socket;
};

Builtin *builtin_start(const Helper *helper, const char *const *arguments, Fd input, GError **error)
{
    Fd ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(error, errno, "cannot start powercut's %s", helper->name);
        return NULL;
    }
    const pid_t pid =
        helper_start(helper, arguments, (const Fd[]){ends[1], input}, input < 0 ? 1 : 2, error);
    fd_close(&ends[1]);
    if (pid > 0)
        return g_memdup2(&(Builtin){.pid = pid, .socket = ends[0]}, sizeof(Builtin));
    fd_close(&ends[0]);
    return NULL;
}

/* Returns its wait status. */
static int end_helper(Builtin *builtin)
{
    int status = 0;
    if (builtin->pid > 0) {
        kill(builtin->pid, SIGKILL);
        waitpid(builtin->pid, &status, 0);
    }
    builtin->pid = -1;
    return status;
}

void builtin_free(Builtin *builtin)
{
    end_helper(builtin);
    fd_close(&builtin->socket);
    g_free(builtin);
}

static bool ask(Builtin *builtin, const void *request, size_t size, GError **error)
{
    struct pollfd events[] = {{.fd = builtin->socket, .events = POLLIN},
                              {.fd = interrupt_fd(), .events = POLLIN}};
    send(builtin->socket, request, size, MSG_NOSIGNAL);
    while (!interrupt_signal() && !events[0].revents)
        poll(events, G_N_ELEMENTS(events), -1);
    char answer[LONGEST_ANSWER + 1] = "";
    if (events[0].revents && recv(builtin->socket, answer, LONGEST_ANSWER, 0) > 0)
        return !*answer || fail(error, "%s", answer);
    g_autofree char *end = process_describe_end(end_helper(builtin));
    return interrupt_signal() ? fail(error, "interrupted")
                              : fail(error, "the process under recording %s", end);
}

Trace *builtin_record(Builtin *builtin, const char *directory, const void *request, size_t size,
                      GError **error)
{
    const RecordingOptions options = {
        .directory = directory, .workload = "", .discard = true, .starts_workload = true};
    Recording *recording = recording_start(&options, error);
    if (!recording)
        return NULL;
    Trace *trace = NULL;
    if (ask(builtin, request, size, error))
        recording_finish(recording, &trace, error);
    else
        recording_finish(recording, NULL, NULL);
    return trace;
}

int builtin_serve(BuiltinWork *work, const void *context, size_t request_size)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    interrupt_catch(); /* Ctrl-C is for powercut, which then ends this process */
    g_autofree void *request = g_malloc(request_size);
    while (recv(HELPER_FIRST_FD, request, request_size, 0) == (ssize_t)request_size) {
        g_autoptr(GError) error = NULL;
        const char *answer = work(context, request, &error) ? "" : error->message;
        send(HELPER_FIRST_FD, answer, strlen(answer) + 1, MSG_NOSIGNAL);
    }
    return 0;
}
