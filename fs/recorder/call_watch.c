/* A filter belongs to a thread and its children: one thread puts it on and starts the program, and
 * another, free of it, answers. */
#include "fs/recorder/call_watch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct SyncWatch {
    void (*start)(void *context);
    void *context;
    Fd listener, stop;
    Recorder *recorder;
    char *path;
    dev_t real_device;
    GThread *thread;
};

/* The listener, or minus an errno. */
static Fd filter_syncs(bool without_new_privileges)
{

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
    /* The library has room for one listener, and closes it when told to forget it. */
    const Fd listener = result < 0 ? result : fcntl(result, F_DUPFD_CLOEXEC, 0);
    seccomp_reset(NULL, 0);
    return listener;
}

static void *start_filtered(void *context)
{
    static GMutex library; /* it keeps the listener in a global */
    SyncWatch *watch = context;
    g_mutex_lock(&library);
    watch->listener = filter_syncs(false);
    if (watch->listener == -EACCES) /* the price of a filter without root */
        watch->listener = filter_syncs(true);
    g_mutex_unlock(&library);
    if (watch->listener < 0)
        note("cannot watch sync and syncfs, since seccomp is off or another program is listening; "
             "a workload that relies on them will raise false alarms");
    watch->start(watch->context);
    return NULL;
}

/* A thread that waits for an answer of ours cannot be killed. So this one lets go of /dev/fuse: a
 * killed powercut then closes it all the same, which ends the wait. */
static void *collect_pages(void *path)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    struct statfs filesystem;
    g_auto(Fd) root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Requests are served in order, so those writes are in when the last call returns. */
    if (fstatfs(root, &filesystem) == 0 && filesystem.f_type == FUSE_SUPER_MAGIC &&
        syncfs(root) == 0)
        fstatfs(root, &filesystem);
    return NULL;
}

void fs_collect_mapped_pages(const char *path)
{
    g_thread_join(g_thread_new("powercut-pages", collect_pages, (void *)path));
}

static bool covers_mount(const SyncWatch *watch, const struct seccomp_notif *call)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    struct stat synced, mount;
    return stat(path, &synced) == 0 &&
           (synced.st_dev == watch->real_device ||
            (stat(watch->path, &mount) == 0 && synced.st_dev == mount.st_dev));
}

static int record_sync(const SyncWatch *watch, const struct seccomp_notif *call)
{
    const bool is_sync =
        call->data.nr == seccomp_syscall_resolve_name_arch(call->data.arch, "sync");
    if (!is_sync && !covers_mount(watch, call))
        return 0;
    fs_collect_mapped_pages(watch->path);
    return recorder_commit(
        watch->recorder,
        (Op){.kind = is_sync ? OP_SYNC : OP_SYNCFS, .pid = call->pid, .ino = INO_ROOT});
}

static void *watch_syncs(void *context)
{
    const SyncWatch *watch = context;
    struct pollfd events[] = {{watch->listener, POLLIN, 0}, {watch->stop, POLLIN, 0}};
    while (!events[1].revents && !(events[0].revents & POLLHUP)) {
        struct seccomp_notif call = {0};
        if (poll(events, G_N_ELEMENTS(events), -1) < 0 || !(events[0].revents & POLLIN) ||
            ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        const int refusal = record_sync(watch, &call);
        ioctl(
            watch->listener, SECCOMP_IOCTL_NOTIF_SEND,
            &(struct seccomp_notif_resp){.id = call.id,
                                         .error = -refusal,
                                         .flags = refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    return NULL;
}

SyncWatch *sync_watch_new(void (*start)(void *context), void *context)
{
    SyncWatch *watch = g_new(SyncWatch, 1);
    *watch = (SyncWatch){.start = start, .context = context, .stop = eventfd(0, EFD_CLOEXEC)};
    g_thread_join(g_thread_new("powercut-start", start_filtered, watch));
    return watch;
}

void sync_watch_attach(SyncWatch *watch, Recorder *recorder, const char *path, dev_t real_device)
{
    watch->recorder = recorder;
    watch->path = g_strdup(path);
    watch->real_device = real_device;
    watch->thread = g_thread_new("powercut-sync", watch_syncs, watch);
}

void sync_watch_free(SyncWatch *watch)
{
    eventfd_write(watch->stop, 1);
    if (watch->thread)
        g_thread_join(watch->thread);
    fd_close(&watch->listener);
    fd_close(&watch->stop);
    g_free(watch->path);
    g_free(watch);
}
