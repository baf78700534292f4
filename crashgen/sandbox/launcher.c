/* The child is a fork of a program with threads, so it keeps to the C library. */
#include "crashgen/sandbox/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fs/record/workload.h"
#include "util/process.h"

typedef enum { ORDER_RUN, ORDER_KILL } Order;
typedef enum { STEP_DONE, STEP_NAMESPACE, STEP_MOUNT, STEP_ENTER, STEP_SPAWN } Step;

typedef struct {
    Step failed;
    int value; /* an errno; for STEP_DONE the device's descriptor, or a wait status */
} Report;

typedef struct {
    const char *directory, *working_directory;
    char **arguments, **environment;
    Fd socket, output;
} Child;

enum { CHILD_SOCKET = 3 };

static bool write_proc(const char *path, const char *text)
{
    g_auto(Fd) fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

static bool enter_namespaces(void)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    /* IPC too: parallel recoveries must not find each other's shared memory. */
    const int kinds = CLONE_NEWNS | CLONE_NEWIPC;
    return (unshare(kinds) == 0 ||
            (unshare(CLONE_NEWUSER | kinds) == 0 && write_proc("/proc/self/setgroups", "deny") &&
             write_proc("/proc/self/uid_map", user) && write_proc("/proc/self/gid_map", group))) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static Fd mount_state(const char *directory)
{
    /* Below the state lies nothing, should the checker unmount it. */
    if (mount("powercut", directory, "tmpfs", MS_RDONLY, NULL) != 0)
        return -1;
    const Fd device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    char options[128];
    snprintf(options, sizeof options,
             "fd=%d,rootmode=40000,user_id=%u,group_id=%u,allow_other,default_permissions", device,
             geteuid(), getegid());
    const unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOATIME;
    return device >= 0 && mount("powercut", directory, "fuse.powercut", flags, options) == 0
               ? device
               : -1;
}

/* The descriptor travels beside the report. */
typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(Fd))];
} Attachment;

static void send_report(Report report, Fd attached)
{
    Attachment attachment = {.header = {CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&attachment.header), &attached, sizeof attached);
    const struct msghdr message = {.msg_iov = &(struct iovec){&report, sizeof report},
                                   .msg_iovlen = 1,
                                   .msg_control = &attachment,
                                   .msg_controllen = attached < 0 ? 0 : sizeof attachment};
    sendmsg(CHILD_SOCKET, &message, MSG_NOSIGNAL);
}

/* The state may lack the working directory. Then the nearest one above it has to do. */
static bool enter_working_directory(const Child *child)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", child->working_directory);
    while (chdir(path) != 0) {
        if (!path_is_within(path, child->directory) || strcmp(path, child->directory) == 0)
            return false;
        *strrchr(path, '/') = '\0';
    }
    return true;
}

static Report run_command(const Child *child)
{
    if (!enter_working_directory(child))
        return (Report){STEP_ENTER, errno};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t pid;
    const int refusal =
        posix_spawn(&pid, "/bin/sh", NULL, &attributes, child->arguments, child->environment);
    if (refusal || chdir("/") != 0)
        return (Report){STEP_SPAWN, refusal ?: errno};
    g_auto(Fd) process = pidfd_open(pid, 0);
    struct pollfd events[] = {{process, POLLIN, 0}, {CHILD_SOCKET, POLLIN, 0}};
    while (poll(events, G_N_ELEMENTS(events), -1) < 0) {
    }
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    Report report = {STEP_DONE, 0};
    waitpid(pid, &report.value, 0);
    process_end_descendants();
    return report;
}

/* Only these stay open: any other descriptor could lead to the real directory. */
static bool arrange_descriptors(const Child *child)
{
    const Fd socket = fcntl(child->socket, F_DUPFD, CHILD_SOCKET + 1);
    const Fd output = fcntl(child->output, F_DUPFD, CHILD_SOCKET + 1);
    return dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
           dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
           dup3(socket, CHILD_SOCKET, O_CLOEXEC) >= 0 && close_range(CHILD_SOCKET + 1, ~0U, 0) == 0;
}

static void serve_orders(const Child *child)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* failed recoveries abort by the thousand */
    if (!arrange_descriptors(child) || chdir("/") != 0)
        return;
    if (!enter_namespaces()) {
        send_report((Report){STEP_NAMESPACE, errno}, -1);
        return;
    }
    Fd device = mount_state(child->directory);
    send_report((Report){device < 0 ? STEP_MOUNT : STEP_DONE, errno}, device);
    fd_close(&device);
    for (Order order; recv(CHILD_SOCKET, &order, sizeof order, 0) == sizeof order;)
        if (order == ORDER_RUN)
            send_report(run_command(child), -1);
}

static bool receive_report(const Launcher *launcher, int *value, Fd *attached, GError **error)
{
    static const char *const failures[] = {
        [STEP_NAMESPACE] = "cannot give the checker a mount namespace. Without root that takes "
                           "user namespaces: sysctl kernel.apparmor_restrict_unprivileged_userns=0 "
                           "on Ubuntu, and user.max_user_namespaces above 0; in a container, "
                           "--cap-add SYS_ADMIN",
        [STEP_MOUNT] = "cannot mount a crash state (--dir chooses another place)",
        [STEP_ENTER] = "the checker cannot enter the working directory",
        [STEP_SPAWN] = "cannot start /bin/sh",
    };
    Report report;
    Attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){&report, sizeof report},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    if (recvmsg(launcher->socket, &message, MSG_CMSG_CLOEXEC) != sizeof report)
        return fail(error, "the process that starts the checker was killed");
    errno = *value = report.value;
    if (report.failed)
        return fail_errno(error, "%s", failures[report.failed]);
    if (!attached)
        return true;
    if (!CMSG_FIRSTHDR(&message))
        return fail(error, "too many open files; lower --jobs");
    memcpy(attached, CMSG_DATA(&attachment.header), sizeof *attached);
    return true;
}

bool launcher_start(Launcher *launcher, const char *directory, const char *command, Fd *device,
                    GError **error)
{
    *launcher = (Launcher){-1, -1, -1};
    g_autofree char *here = getcwd(NULL, 0);
    Fd sockets[2], output[2];
    if (!here || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(output, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot prepare to run the checker%s",
                          here ? "" : " in the working directory");
    fchmod(output[1], 0666); /* for /dev/stdout, after a change of user */
    g_auto(GStrv) environment = workload_environment(directory);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    const Child child = {directory, here, arguments, environment, sockets[1], output[1]};
    *launcher = (Launcher){fork(), sockets[0], output[0]};
    if (launcher->pid == 0) {
        serve_orders(&child);
        _exit(0);
    }
    fd_close(&sockets[1]);
    fd_close(&output[1]);
    if (launcher->pid < 0 || fcntl(launcher->output, F_SETFL, O_NONBLOCK) != 0)
        return fail_errno(error, "cannot start a process for the checker");
    return receive_report(launcher, &(int){0}, device, error);
}

void launcher_stop(Launcher *launcher)
{
    fd_close(&launcher->socket);
    fd_close(&launcher->output);
    if (launcher->pid > 0)
        waitpid(launcher->pid, NULL, 0);
}

void launcher_run(const Launcher *launcher)
{
    send(launcher->socket, &(Order){ORDER_RUN}, sizeof(Order), MSG_NOSIGNAL);
}

void launcher_kill(const Launcher *launcher)
{
    send(launcher->socket, &(Order){ORDER_KILL}, sizeof(Order), MSG_NOSIGNAL);
}

bool launcher_collect(const Launcher *launcher, int *wait_status, GError **error)
{
    return receive_report(launcher, wait_status, NULL, error);
}
