/* powercut's side of a launcher. The other is launcher_main.c. */
#include "crashgen/sandbox/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "crashgen/sandbox/protocol.h"
#include "util/interrupt.h"

HELPER(launcher_helper, "launcher", launcher_main);

/* False if a signal came first. */
static bool await_readable(Fd fd)
{
    struct pollfd events[] = {{.fd = fd, .events = POLLIN},
                              {.fd = interrupt_fd(), .events = POLLIN}};
    while (!events[0].revents && !interrupt_signal())
        poll(events, G_N_ELEMENTS(events), -1);
    return events[0].revents;
}

/* `attached` may be NULL. */
static bool receive(const Launcher *launcher, Report *report, Fd *attached, GError **error)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(Fd))];
    } attachment;
    struct msghdr message = {
        .msg_iov = &(struct iovec){.iov_base = report, .iov_len = sizeof *report},
        .msg_iovlen = 1,
        .msg_control = &attachment,
        .msg_controllen = sizeof attachment,
    };
    if (recvmsg(launcher->socket, &message, MSG_CMSG_CLOEXEC) <= 0)
        return fail(error, "the process that starts the checker was killed");
    if (report->kind == REPORT_FAILED)
        return fail(error, "%s", report->message);
    g_assert((report->kind == REPORT_MOUNTED) == (attached != NULL));
    if (!attached)
        return true;
    if (!CMSG_FIRSTHDR(&message))
        return fail(error, "too many open files; lower --jobs");
    memcpy(attached, CMSG_DATA(&attachment.header), sizeof *attached);
    return true;
}

static bool await_report(const Launcher *launcher, Report *report, Fd *attached, GError **error)
{
    return await_readable(launcher->socket) ? receive(launcher, report, attached, error)
                                            : fail(error, "interrupted");
}

static bool start_process(Launcher *launcher, const LauncherOptions *options, GError **error)
{
    Fd sockets[2], output[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return fail_errno(error, "cannot prepare to run the checker");
    launcher->socket = sockets[0];
    g_auto(Fd) its_socket = sockets[1];
    if (pipe2(output, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot prepare to run the checker");
    launcher->output = output[0];
    g_auto(Fd) its_output = output[1];
    fcntl(launcher->output, F_SETFL, O_NONBLOCK);
    fchmod(its_output, 0666); /* for /dev/stdout, after a change of user */

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, options->command, options->helper ?: "",
                            options->shares_network ? ARGUMENT_YES : "no",
                            options->has_roots_rights ? ARGUMENT_YES : "no", NULL);
    g_strv_builder_addv(builder, (const char **)options->directories);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    const Fd fds[] = {its_socket, its_output};
    launcher->pid = helper_start(&launcher_helper, (const char *const *)arguments, fds,
                                 G_N_ELEMENTS(fds), error);
    return launcher->pid > 0;
}

bool launcher_start(Launcher *launcher, const LauncherOptions *options, Fd *devices, GError **error)
{
    *launcher = LAUNCHER_NONE;
    if (!start_process(launcher, options, error))
        return false;
    Report report;
    for (guint i = 0; i <= g_strv_length((char **)options->directories); i++)
        if (!await_report(launcher, &report, &devices[i], error))
            return false;
    if (!await_report(launcher, &report, NULL, error))
        return false;
    g_assert(report.kind == REPORT_READY);
    launcher->knows_one_user = report.value;
    return true;
}

void launcher_stop(Launcher *launcher)
{
    fd_close(&launcher->socket);
    fd_close(&launcher->output);
    if (launcher->pid <= 0)
        return;
    /* It may be waiting for a process that cannot be killed. Then it is left to finish alone. */
    g_auto(Fd) process = pidfd_open(launcher->pid, 0);
    if (process < 0 || await_readable(process) ||
        poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, LAUNCHER_GRACE_MILLISECONDS) > 0)
        waitpid(launcher->pid, NULL, 0);
}

static bool send_order(const Launcher *launcher, OrderKind kind, const char *text, int flags)
{
    Order order;
    order.kind = kind;
    const size_t length = g_strlcpy(order.text, text, sizeof order.text);
    return length < sizeof order.text &&
           send(launcher->socket, &order, offsetof(Order, text) + length + 1,
                MSG_NOSIGNAL | flags) > 0;
}

void launcher_run(const Launcher *launcher, GTimeSpan allowed)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, allowed);
    send_order(launcher, ORDER_RUN, text, 0);
}

void launcher_kill(const Launcher *launcher)
{
    send_order(launcher, ORDER_KILL, "", 0);
}

bool launcher_cover(const Launcher *launcher, const char *path)
{
    return send_order(launcher, ORDER_COVER, path, MSG_DONTWAIT);
}

bool launcher_next_event(const Launcher *launcher, LauncherEvent *event, GError **error)
{
    Report report;
    if (!receive(launcher, &report, NULL, error))
        return false;
    event->value = report.value;
    if (report.kind == REPORT_COVERED) {
        event->kind = LAUNCHER_COVERED;
    } else if (report.kind == REPORT_ENDING) {
        event->kind = LAUNCHER_ENDING;
    } else {
        g_assert(report.kind == REPORT_ENDED);
        event->kind = LAUNCHER_ENDED;
    }
    return true;
}
