/* A filter belongs to a thread and its children: one thread puts it on and starts the program, and
 * another, free of it, answers. */
#include "fs/recorder/call_watch.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "fs/process/status.h"
#include "fs/recorder/restarter.h"
#include "util/array.h"

/* From Linux 5.19: no signal ends the wait of a call that we have heard of. */
enum { FLAG_WAIT_KILLABLE_RECV = 1 << 5 };
/* From Linux 6.6: the caller hands us its core. */
enum { FLAG_SYNC_WAKE_UP = 1 };
#define IOCTL_SET_FLAGS SECCOMP_IOW(4, uint64_t)

struct CallWatch {
    void (*start)(void *context);
    void *context;
    Fd listener, stop;
    Recorder *recorder;
    GThread *thread;
};

/* The library can build the filter, but not load it with the flags that we need. */
static unsigned short build_filter(struct sock_filter *code, size_t room)
{
    g_auto(Fd) file = memfd_create("powercut-filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return 0;
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(sync_file_range), 0);
    seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(ptrace), 1,
                     SCMP_A0(SCMP_CMP_EQ, PTRACE_ATTACH));
    seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(ptrace), 1,
                     SCMP_A0(SCMP_CMP_EQ, PTRACE_SEIZE));
    if (seccomp_arch_native() == SCMP_ARCH_X86_64)
        seccomp_arch_add(filter, SCMP_ARCH_X86);
    const int result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(sync), 0)
                       ?: seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(syncfs), 0) ?: seccomp_export_bpf(filter, file);
    seccomp_release(filter);
    const ssize_t size = result == 0 ? pread(file, code, room * sizeof *code, 0) : 0;
    return (unsigned short)((size_t)MAX(size, 0) / sizeof *code);
}

static Fd load_filter(const struct sock_fprog *program)
{
    /* With no mitigation that would slow the program down. */
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    const long listener =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | FLAG_WAIT_KILLABLE_RECV, program);
    return (Fd)(listener < 0 && errno == EINVAL
                    ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program)
                    : listener);
}

static void *start_filtered(void *context)
{
    CallWatch *watch = context;
    struct sock_filter code[128];
    const struct sock_fprog program = {.len = build_filter(code, G_N_ELEMENTS(code)),
                                       .filter = code};
    watch->listener = load_filter(&program);
    if (watch->listener < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        watch->listener = load_filter(&program); /* that is the price of a filter without root */
    if (watch->start)
        watch->start(watch->context);
    return NULL;
}

static bool is_call(const struct seccomp_notif *call, const char *name)
{
    return call->data.nr == seccomp_syscall_resolve_name_arch(call->data.arch, name);
}

/* The kernel will refuse the call. */
static bool is_on_path_only(const struct seccomp_notif *call)
{
    g_autofree char *info = g_strdup_printf("fdinfo/%d", (int)call->data.args[0]);
    return proc_number(call->pid, info, "flags", 8) & O_PATH;
}

static int record_syncfs(Recorder *recorder, const struct seccomp_notif *call)
{
    dev_t device = 0;
    uint64_t ino;
    const bool is_known =
        proc_identify(call->pid, (int)call->data.args[0], &device, &ino) || errno == ENOENT;
    if (!is_known)
        recorder_note_gap(recorder, GAP_PARTIAL,
                          "a process did not let us see which filesystem it synced, so its syncfs "
                          "counts for all");
    int refusal = 0;
    ARRAY_EACH (const Mounted, volume, recorder_volumes(recorder))
        if (!refusal && (!is_known || device == volume->device || device == volume->real_device))
            refusal = recorder_commit(
                recorder, (Op){.kind = OP_SYNCFS, .pid = call->pid, .ino = volume->root});
    return refusal;
}

static int record_writeback(Recorder *recorder, const struct seccomp_notif *call)
{
    const uint32_t known =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    const uint64_t offset = call->data.args[1], length = call->data.args[2];
    const uint32_t flags = (uint32_t)call->data.args[3];
    dev_t device;
    uint64_t ino;
    if (!flags || flags & ~known || offset >= MAX_FILE_SIZE ||
        !proc_identify(call->pid, (int)call->data.args[0], &device, &ino))
        return 0;
    ARRAY_EACH (const Mounted, volume, recorder_volumes(recorder))
        if (device == volume->device)
            return recorder_commit(
                recorder, (Op){.kind = OP_SYNC_FILE_RANGE,
                               .pid = call->pid,
                               .ino = (Ino)ino,
                               .mode = flags,
                               .offset = offset,
                               .length = MIN(length ?: MAX_FILE_SIZE, MAX_FILE_SIZE - offset)});
    return 0;
}

/* Returns 0, or the errno that it is to fail with. */
static int hear(Recorder *recorder, Restarter *restarter, const struct seccomp_notif *call)
{
    if (is_call(call, "ptrace")) {
        restarter_let_go(restarter);
        return 0;
    }
    restarter_protect(restarter, call->pid);
    if (is_call(call, "sync"))
        return recorder_commit(recorder, (Op){.kind = OP_SYNC, .pid = call->pid, .ino = INO_ROOT});
    if (is_on_path_only(call))
        return 0;
    return is_call(call, "syncfs") ? record_syncfs(recorder, call)
                                   : record_writeback(recorder, call);
}

static void *watch_calls(void *context)
{
    const CallWatch *watch = context;
    Restarter *restarter = restarter_new();
    /* Until we have heard of a thread's first call, a signal can end it. So we hurry, if we may. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param){.sched_priority = 1});
    ioctl(watch->listener, IOCTL_SET_FLAGS, (unsigned long)FLAG_SYNC_WAKE_UP);
    struct pollfd events[] = {{.fd = watch->listener, .events = POLLIN},
                              {.fd = watch->stop, .events = POLLIN}};
    while (!events[1].revents && !(events[0].revents & POLLHUP)) {
        struct seccomp_notif call = {0};
        if (poll(events, G_N_ELEMENTS(events), -1) < 0 || !(events[0].revents & POLLIN) ||
            ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        const int refusal = hear(watch->recorder, restarter, &call);
        ioctl(
            watch->listener, SECCOMP_IOCTL_NOTIF_SEND,
            &(struct seccomp_notif_resp){.id = call.id,
                                         .error = -refusal,
                                         .flags = refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    restarter_free(restarter);
    return NULL;
}

CallWatch *call_watch_new(void (*start)(void *context), void *context)
{
    CallWatch *watch = g_new(CallWatch, 1);
    *watch = (CallWatch){.start = start, .context = context, .stop = eventfd(0, EFD_CLOEXEC)};
    g_thread_join(g_thread_new("powercut-start", start_filtered, watch));
    return watch;
}

bool call_watch_is_possible(void)
{
    CallWatch *trial = call_watch_new(NULL, NULL);
    const bool has_listener = trial->listener >= 0;
    call_watch_free(trial);
    return has_listener;
}

void call_watch_attach(CallWatch *watch, Recorder *recorder)
{
    watch->recorder = recorder;
    if (watch->listener >= 0)
        watch->thread = g_thread_new("powercut-calls", watch_calls, watch);
    else
        recorder_note_gap(
            recorder, GAP_PARTIAL,
            "sync and syncfs were not seen, since seccomp is off or another program is listening");
}

void call_watch_free(CallWatch *watch)
{
    eventfd_write(watch->stop, 1);
    if (watch->thread)
        g_thread_join(watch->thread);
    fd_close(&watch->listener);
    fd_close(&watch->stop);
    g_free(watch);
}
