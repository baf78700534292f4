/* FUSE never passes on sync or syncfs, and missing one gives false alarms, so a seccomp filter
 * hands them to us. A filter belongs to a thread and its children: one thread puts it on and
 * starts the program, and another, free of it, answers. */
#include "fs/workload.h"

#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fs/supervisor.h"
#include "util/interrupt.h"
#include "util/process.h"

enum {
    GRACE_MILLISECONDS = 5000
};

struct Workload {
    Recording *recording;
    char **command;
    GSpawnChildSetupFunc prepare;
    void *context;
    GPid parent, pid;
    Fd listener, stop;
    GThread *watcher;
    GError *error;
};

char **workload_environment(const char *directory)
{
    g_autofree char *acks = g_build_filename(directory, ACKS_NAME, NULL);
    char **environment = g_environ_setenv(g_get_environ(), "POWERCUT_DIR", directory, true);
    return g_environ_setenv(environment, "POWERCUT_ACKS", acks, true);
}

/* The listener, or minus an errno. */
static Fd filter_syncs(bool without_new_privileges)
{
    seccomp_reset(NULL, 0); /* the library remembers the listener of the last filter */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return -ENOMEM;
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, without_new_privileges);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1); /* no mitigation that would slow it down */
    if (seccomp_arch_native() == SCMP_ARCH_X86_64)
        seccomp_arch_add(filter, SCMP_ARCH_X86);
    const int result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(sync), 0)
                       ?: seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(syncfs), 0)
                       ?: seccomp_load(filter) ?: seccomp_notify_fd(filter);
    seccomp_release(filter);
    return result;
}

static void prepare_child(void *context)
{
    const Workload *workload = context;
    supervise(workload->parent);
    if (workload->prepare)
        workload->prepare(workload->context);
}

static Fd watch_or_warn(void)
{
    Fd listener = filter_syncs(false);
    if (listener == -EACCES) /* the price of a filter without root */
        listener = filter_syncs(true);
    if (listener < 0)
        note("cannot watch sync and syncfs (seccomp: %s); a workload that relies on them will "
             "raise false alarms",
             g_strerror(-listener));
    return listener;
}

static void *spawn_filtered(void *context)
{
    Workload *workload = context;
    workload->listener = workload->recording ? watch_or_warn() : -1;
    /* By its path, so that a working directory inside the mount is entered again. */
    g_autofree char *here = getcwd(NULL, 0);
    g_auto(GStrv) environment =
        workload->recording ? workload_environment(recording_directory(workload->recording)) : NULL;
    g_spawn_async(here, workload->command, environment,
                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN |
                      G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                  prepare_child, workload, &workload->pid, &workload->error);
    return NULL;
}

static int record_sync(const Workload *workload, const struct seccomp_notif *call)
{
    if (call->data.nr == seccomp_syscall_resolve_name_arch(call->data.arch, "sync"))
        return recording_add_sync(workload->recording, call->pid, OP_SYNC);
    g_autofree char *path = g_strdup_printf("/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    struct stat status;
    return stat(path, &status) == 0 && recording_is_on(workload->recording, status.st_dev)
               ? recording_add_sync(workload->recording, call->pid, OP_SYNCFS)
               : 0;
}

static void *watch_syncs(void *context)
{
    const Workload *workload = context;
    struct pollfd events[] = {{workload->listener, POLLIN, 0}, {workload->stop, POLLIN, 0}};
    while (!events[1].revents && !(events[0].revents & POLLHUP)) {
        struct seccomp_notif *call;
        struct seccomp_notif_resp *answer;
        if (poll(events, G_N_ELEMENTS(events), -1) < 0 || !(events[0].revents & POLLIN) ||
            seccomp_notify_alloc(&call, &answer) != 0)
            continue;
        if (seccomp_notify_receive(workload->listener, call) == 0) {
            answer->id = call->id;
            answer->error = -record_sync(workload, call);
            answer->flags = answer->error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
            seccomp_notify_respond(workload->listener, answer);
        }
        seccomp_notify_free(call, answer);
    }
    return NULL;
}

static void workload_free(Workload *workload)
{
    eventfd_write(workload->stop, 1);
    g_thread_join(workload->watcher);
    fd_close(&workload->listener);
    fd_close(&workload->stop);
    g_free(workload);
}

Workload *workload_start(Recording *recording, char **command, GSpawnChildSetupFunc prepare,
                         void *context, GError **error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Workload *workload = g_new(Workload, 1);
    *workload = (Workload){.recording = recording,
                           .command = command,
                           .prepare = prepare,
                           .context = context,
                           .parent = getpid(),
                           .stop = eventfd(0, EFD_CLOEXEC)};
    g_thread_join(g_thread_new("powercut-spawn", spawn_filtered, workload));
    workload->watcher = g_thread_new("powercut-sync", watch_syncs, workload);
    if (!workload->error)
        return workload;
    error_set(error, 0, "cannot start the workload: %s", workload->error->message);
    g_error_free(workload->error);
    workload_free(workload);
    return NULL;
}

void workload_signal(const Workload *workload, int signal)
{
    kill(workload->pid, signal);
}

bool workload_has_ended(const Workload *workload)
{
    siginfo_t event = {0};
    return waitid(P_PID, (id_t)workload->pid, &event, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           event.si_pid;
}

int workload_wait(Workload *workload)
{
    g_auto(Fd) process = pidfd_open(workload->pid, 0);
    struct pollfd events[] = {{process, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
    int status = 0, patience = -1;
    while (process >= 0 && !events[0].revents) {
        eventfd_t count;
        const int ready = poll(events, G_N_ELEMENTS(events), patience);
        if (ready == 0 || (ready > 0 && eventfd_read(interrupt_fd(), &count) == 0)) {
            kill(workload->pid, patience < 0 ? interrupt_signal() : SIGKILL);
            patience = GRACE_MILLISECONDS;
        }
    }
    waitpid(workload->pid, &status, 0);
    if (interrupt_signal())
        process_end_descendants(); /* or they would go on in the real directory */
    workload_free(workload);
    return status;
}
