#include "fs/recorder/restarter.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "fs/process/status.h"

/* One of our threads for each of theirs. When it ends, the kernel detaches its tracee. */
typedef struct {
    pid_t tracee;
    pthread_t thread;
    sem_t attached;
    _Atomic bool has_ended;
} Tracer;

struct Restarter {
    GHashTable *tracers;
};

static void restart_if_interrupted(pid_t tracee)
{
#ifdef __x86_64__
    enum { ERESTARTSYS = 512, ERESTARTNOINTR = 513 }; /* the kernel's own */
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tracee, NULL, &registers) != 0 ||
        (long)registers.rax != -ERESTARTSYS)
        return;
    const long call = (long)registers.orig_rax;
    registers.rax = (unsigned long)-ERESTARTNOINTR;
    if (call == SYS_sync || call == SYS_syncfs || call == SYS_sync_file_range)
        ptrace(PTRACE_SETREGS, tracee, NULL, &registers);
#endif
}

/* A cancelled thread would leave this frame marked as in use. */
__attribute__((no_sanitize_address)) static void *trace_signals(void *context)
{
    Tracer *tracer = context;
    const bool is_attached = ptrace(PTRACE_SEIZE, tracer->tracee, NULL, NULL) == 0;
    sem_post(&tracer->attached);
    /* The stop is only looked at, so that a tracer who is cancelled takes no signal with it. */
    for (siginfo_t stop;
         is_attached &&
         waitid(P_PID, (id_t)tracer->tracee, &stop, WEXITED | WNOWAIT | __WALL) == 0 &&
         stop.si_code == CLD_TRAPPED;) {
        const int signal = stop.si_status & 0xff;
        if (stop.si_status >> 8 == PTRACE_EVENT_STOP) {
            ptrace(signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, tracer->tracee, NULL, NULL);
        } else {
            restart_if_interrupted(tracer->tracee);
            ptrace(PTRACE_CONT, tracer->tracee, NULL, (long)signal);
        }
    }
    tracer->has_ended = is_attached;
    return NULL;
}

static void tracer_free(void *pointer)
{
    Tracer *tracer = pointer;
    pthread_cancel(tracer->thread);
    pthread_join(tracer->thread, NULL);
    sem_destroy(&tracer->attached);
    g_free(tracer);
}

Restarter *restarter_new(void)
{
    Restarter *restarter = g_new(Restarter, 1);
    restarter->tracers = g_hash_table_new_full(NULL, NULL, NULL, tracer_free);
    return restarter;
}

void restarter_free(Restarter *restarter)
{
    g_hash_table_unref(restarter->tracers);
    g_free(restarter);
}

static bool catches_signals(uint32_t thread)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    uint64_t caught = proc_status_number(thread, "SigCgt", 16);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        caught &= ~((uint64_t)1 << (faults[i] - 1));
    return caught != 0;
}

static gboolean has_ended(void *thread, void *tracer, void *unused)
{
    return ((Tracer *)tracer)->has_ended;
}

void restarter_protect(Restarter *restarter, uint32_t thread)
{
    g_hash_table_foreach_remove(restarter->tracers, has_ended, NULL);
    if (g_hash_table_contains(restarter->tracers, GUINT_TO_POINTER(thread)) ||
        !catches_signals(thread))
        return;
    g_autofree Tracer *tracer = g_new0(Tracer, 1);
    tracer->tracee = (pid_t)thread;
    sem_init(&tracer->attached, 0, 0);
    if (pthread_create(&tracer->thread, NULL, trace_signals, tracer) != 0)
        return;
    while (sem_wait(&tracer->attached) != 0) {
    }
    g_hash_table_insert(restarter->tracers, GUINT_TO_POINTER(thread), g_steal_pointer(&tracer));
}

void restarter_let_go(Restarter *restarter)
{
    g_hash_table_remove_all(restarter->tracers);
}
