/* The launcher's own process. It has one thread. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "crashgen/sandbox/isolation.h"
#include "crashgen/sandbox/launcher.h"
#include "crashgen/sandbox/mount_point.h"
#include "crashgen/sandbox/network.h"
#include "crashgen/sandbox/protocol.h"
#include "fs/record/workload.h"
#include "util/process.h"

typedef struct {
    char **directories, **environment;
    char *command, *helper, *working_directory;
    bool shares_network, has_roots_rights;
    GPtrArray *mount_points; /* of MountPoint, for the directories that have got one */
    Isolation *isolation;
    Network *network; /* NULL if it is the machine's */
} Setup;

static void send_report(ReportKind kind, int value, const char *text, Fd attached)
{
    Report report;
    report.kind = kind;
    report.value = value;
    g_strlcpy(report.message, text, sizeof report.message);
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(Fd))];
    } attachment = {.header = {.cmsg_len = CMSG_LEN(sizeof attached),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&attachment.header), &attached, sizeof attached);
    const struct msghdr message = {
        .msg_iov =
            &(struct iovec){.iov_base = &report,
                            .iov_len = offsetof(Report, message) + strlen(report.message) + 1},
        .msg_iovlen = 1,
        .msg_control = &attachment,
        .msg_controllen = attached < 0 ? 0 : sizeof attachment,
    };
    sendmsg(LAUNCHER_SOCKET, &message, MSG_NOSIGNAL);
}

static void tell(ReportKind kind, int value)
{
    send_report(kind, value, "", -1);
}

/* False once powercut has gone. */
static bool receive_order(Order *order)
{
    return recv(LAUNCHER_SOCKET, order, sizeof *order, 0) > 0;
}

/* Only these stay open: any other descriptor could lead to the real directory. */
static bool arrange_descriptors(GError **error)
{
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
        dup2(LAUNCHER_OUTPUT, STDOUT_FILENO) < 0 || dup2(LAUNCHER_OUTPUT, STDERR_FILENO) < 0 ||
        fcntl(LAUNCHER_SOCKET, F_SETFD, FD_CLOEXEC) != 0 ||
        close_range(LAUNCHER_OUTPUT, ~0U, 0) != 0)
        return fail_errno(error, "cannot prepare to run the checker");
    return true;
}

static bool mount_fuse(const char *path, bool checks_permissions, GError **error)
{
    g_auto(Fd) device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    g_autofree char *options =
        g_strdup_printf("fd=%d,rootmode=40000,user_id=%u,group_id=%u,allow_other%s", device,
                        geteuid(), getegid(), checks_permissions ? ",default_permissions" : "");
    /* Below it lies nothing, should the checker unmount it. */
    if (device < 0 || mount("powercut", path, "tmpfs", MS_RDONLY, NULL) != 0 ||
        mount("powercut", path, "fuse.powercut", MS_NOSUID | MS_NODEV | MS_NOATIME, options) != 0)
        return fail_errno(error, "cannot mount a crash state at %s (--dir chooses another place)",
                          path);
    send_report(REPORT_MOUNTED, 0, "", device);
    return true;
}

static bool mount_all(Setup *setup, GError **error)
{
    const bool checks_permissions =
        launcher_checks_permissions(setup->has_roots_rights, isolation_knows_one_user());
    for (char **directory = setup->directories; *directory; directory++) {
        if (path_is_within(SHARED_MEMORY_PATH, *directory))
            return fail(error, "cannot show a crash state at %s (--dir chooses another place)",
                        *directory);
        MountPoint *point = mount_point_provide(*directory, error);
        if (!point)
            return false;
        g_ptr_array_add(setup->mount_points, point);
        if (!mount_fuse(*directory, checks_permissions, error))
            return false;
    }
    return isolation_make_outside_path(&setup->working_directory, error) &&
           mount_fuse(OUTSIDE_PATH, true, error);
}

static bool set_up(Setup *setup, GError **error)
{
    setup->working_directory = getcwd(NULL, 0);
    if (!setup->working_directory || chdir("/") != 0)
        return fail_errno(error, "cannot prepare to run the checker in the working directory");
    if (!arrange_descriptors(error) || !isolation_leave_machine(error) || !mount_all(setup, error))
        return false;
    setup->isolation = isolation_new(error);
    if (!setup->isolation)
        return false;
    if (!setup->shares_network) {
        setup->network = network_new(error);
        if (!setup->network)
            return false;
    }
    tell(REPORT_READY, isolation_knows_one_user());
    return true;
}

static bool is_below_a_state(const Setup *setup, const char *path)
{
    for (char **directory = setup->directories; *directory; directory++)
        if (path_is_within(path, *directory) && strcmp(path, *directory) != 0)
            return true;
    return false;
}

/* The state may lack the working directory. Then the nearest one above it has to do. */
static bool enter_working_directory(const Setup *setup, GError **error)
{
    g_autofree char *path = g_strdup(setup->working_directory);
    while (chdir(path) != 0) {
        if (!is_below_a_state(setup, path))
            return fail_errno(error, "the checker cannot enter the working directory");
        *strrchr(path, '/') = '\0';
    }
    return true;
}

/* posix_spawn would first look at every signal's handler, in some 130 system calls. */
static pid_t start_shell(const Setup *setup)
{
    char *arguments[] = {"sh", "-c", setup->command, NULL};
    volatile int refusal = 0;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t pid = vfork();
    if (pid == 0) {
        setpgid(0, 0);
        execve("/bin/sh", arguments, setup->environment);
        refusal = errno;
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (!refusal)
        return pid;
    waitpid(pid, NULL, 0);
    errno = refusal;
    return -1;
}

/* With one thread a bare fork is safe, and spares each run the loading of our libraries. */
static pid_t start_helper(const Setup *setup, char *allowed)
{
    const pid_t pid = fork();
    if (pid == 0) {
        setpgid(0, 0);
        environ = setup->environment;
        helper_become(setup->helper, (char *[]){setup->command, allowed, NULL});
        _exit(1);
    }
    return pid;
}

static pid_t start_command(const Setup *setup, char *allowed, GError **error)
{
    if (!enter_working_directory(setup, error))
        return -1;
    const pid_t pid = *setup->helper ? start_helper(setup, allowed) : start_shell(setup);
    if (pid > 0 && chdir("/") == 0)
        return pid;
    error_set(error, errno, "cannot start /bin/sh");
    return -1;
}

static int cover(const char *path)
{
    g_autofree char *copy = g_strconcat(OUTSIDE_PATH, path, NULL);
    return mount(copy, path, NULL, MS_BIND, NULL) == 0 ? 0 : errno;
}

/* False if it is to be killed first. */
static bool await_exit(pid_t pid)
{
    g_auto(Fd) process = pidfd_open(pid, 0);
    struct pollfd events[] = {{.fd = process, .events = POLLIN},
                              {.fd = LAUNCHER_SOCKET, .events = POLLIN}};
    while (!events[0].revents) {
        if (poll(events, G_N_ELEMENTS(events), -1) <= 0 || !events[1].revents)
            continue;
        Order order;
        if (!receive_order(&order) || order.kind != ORDER_COVER)
            return false;
        tell(REPORT_COVERED, cover(order.text));
    }
    return true;
}

static bool states_are_mounted(const Setup *setup, GError **error)
{
    for (char **directory = setup->directories; *directory; directory++)
        if (!isolation_keeps_mount(setup->isolation, *directory))
            return fail(error, "the checker unmounted the crash state");
    return true;
}

static bool run_command(const Setup *setup, char *allowed, GError **error)
{
    const pid_t pid = start_command(setup, allowed, error);
    if (pid < 0)
        return false;
    if (!await_exit(pid)) {
        tell(REPORT_ENDING, 0);
        kill(pid, SIGKILL);
    }
    kill(-pid, SIGKILL);
    int wait_status = 0;
    waitpid(pid, &wait_status, 0);
    if (waitpid(-1, NULL, WNOHANG | __WALL) >= 0) {
        tell(REPORT_ENDING, 0);
        process_end_descendants();
    }
    if (!states_are_mounted(setup, error))
        return false;
    tell(REPORT_ENDED, wait_status);
    return true;
}

/* Until the kernel has asked, it takes a mount's root for root's, and lets no user write there. */
static void fetch_owners(const Setup *setup)
{
    for (char **directory = setup->directories; *directory; directory++)
        stat(*directory, &(struct stat){0});
}

/* Namespaces are renewed after a run's report, while powercut is busy with that. */
static bool obey_orders(const Setup *setup, GError **error)
{
    bool is_first = true;
    for (Order order; receive_order(&order);) {
        if (order.kind != ORDER_RUN)
            continue; /* it was meant for a run that has ended */
        if (is_first)
            fetch_owners(setup);
        is_first = false;
        if (!run_command(setup, order.text, error) || !isolation_refresh(setup->isolation, error))
            return false;
        if (setup->network && !network_refresh(setup->network, error))
            return false;
    }
    return true;
}

int launcher_main(char **arguments)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* failed recoveries abort by the thousand */
    Setup setup = {
        .directories = arguments + ARGUMENT_DIRECTORIES,
        .environment = workload_environment(arguments[ARGUMENT_DIRECTORIES]),
        .command = arguments[ARGUMENT_COMMAND],
        .helper = arguments[ARGUMENT_HELPER],
        .shares_network = strcmp(arguments[ARGUMENT_SHARES_NETWORK], ARGUMENT_YES) == 0,
        .has_roots_rights = strcmp(arguments[ARGUMENT_HAS_ROOTS_RIGHTS], ARGUMENT_YES) == 0,
        .mount_points = g_ptr_array_new(),
    };
    g_autoptr(GError) error = NULL;
    if (!set_up(&setup, &error) || !obey_orders(&setup, &error)) {
        send_report(REPORT_FAILED, 0, error->message, -1);
        /* To leave an order unread would reset the connection, and lose the report. */
        for (Order order; receive_order(&order);) {
        }
    }
    g_clear_pointer(&setup.isolation, isolation_free);
    for (guint i = setup.mount_points->len; i-- > 0;)
        mount_point_release(setup.mount_points->pdata[i]);
    return error != NULL;
}
