#include "fs/stacks/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>

#include "util/file.h"

/* In microseconds. A job that is only slow, or has no core, is waited for; patience is spent while
 * it sleeps. It halves whenever it runs out and returns bit by bit, so a workload that blocks the
 * job again and again is not held up for long. */
enum { SPIN = 200, GLANCE = 500, FULL_PATIENCE = 100000, PATIENCE_REGAINED = 10 };

struct Errand {
    ErrandJob *job;
    void *context;
    uint32_t argument;
    pthread_t thread;
    sem_t started, done;
    Fd status; /* the thread's, in /proc */
    int core;
    GTimeSpan patience;
    bool is_left_behind, is_over;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void *work(void *context)
{
    Errand *errand = context;
    errand->status = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    for (;;) {
        sem_post(&errand->done);
        wait_for(&errand->started);
        if (errand->is_over)
            return NULL;
        errand->job(errand->context, errand->argument);
    }
}

Errand *errand_new(ErrandJob *job, void *context)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){.job = job, .context = context, .core = -1, .patience = FULL_PATIENCE};
    sem_init(&errand->started, false, 0);
    sem_init(&errand->done, false, 0);
    const int failure = pthread_create(&errand->thread, NULL, work, errand);
    if (failure)
        g_error("cannot start a thread: %s", g_strerror(failure)); /* as g_thread_new would */
    wait_for(&errand->done);
    return errand;
}

void errand_free(Errand *errand)
{
    if (errand->is_left_behind)
        wait_for(&errand->done);
    errand->is_over = true;
    sem_post(&errand->started);
    pthread_join(errand->thread, NULL);
    sem_destroy(&errand->started);
    sem_destroy(&errand->done);
    fd_close(&errand->status);
    g_free(errand);
}

static bool is_runnable(const Errand *errand)
{
    char status[64] = ""; /* pid (name) state ... */
    const char *name_end =
        pread(errand->status, status, sizeof status - 1, 0) > 0 ? strrchr(status, ')') : NULL;
    return name_end && g_str_has_prefix(name_end, ") R");
}

static bool ends_within(Errand *errand, GTimeSpan span)
{
    const int64_t end = g_get_monotonic_time() + span;
    const struct timespec deadline = {end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000};
    return sem_clockwait(&errand->done, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool ends(Errand *errand, GTimeSpan patience)
{
    for (const int64_t start = g_get_monotonic_time(); g_get_monotonic_time() - start < SPIN;) {
        if (sem_trywait(&errand->done) == 0)
            return true;
        sched_yield();
    }
    for (GTimeSpan slept = 0; slept <= patience; slept = is_runnable(errand) ? 0 : slept + GLANCE)
        if (ends_within(errand, GLANCE))
            return true;
    return false;
}

/* Taking turns on one core is several times quicker than waking another. */
static void bring_to_this_core(Errand *errand)
{
    const int core = sched_getcpu();
    if (core == errand->core)
        return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    pthread_setaffinity_np(errand->thread, sizeof only, &only);
    errand->core = core;
}

bool errand_run(Errand *errand, uint32_t argument)
{
    if (errand->is_left_behind && !ends(errand, 0))
        return false;
    errand->argument = argument;
    bring_to_this_core(errand);
    sem_post(&errand->started);
    errand->is_left_behind = !ends(errand, errand->patience);
    errand->patience = errand->is_left_behind
                           ? errand->patience / 2
                           : MIN(errand->patience + PATIENCE_REGAINED, FULL_PATIENCE);
    return !errand->is_left_behind;
}
