#include "fs/stacks/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>

#include "util/file.h"

/* In microseconds. The timeout counts only while the job sleeps: one that is slow, or has no core,
 * is waited for. It halves when it expires and grows back with each success, so a workload that
 * blocks the job again and again is not held up for long. */
enum { SPIN = 200, POLL_INTERVAL = 500, MAX_TIMEOUT = 100000, TIMEOUT_INCREMENT = 10 };

struct Worker {
    WorkerJob *job;
    void *context;
    uint32_t argument;
    pthread_t thread;
    sem_t started, done;
    Fd status; /* the thread's, in /proc */
    int core;
    GTimeSpan timeout;
    bool has_timed_out, must_exit;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void *work(void *context)
{
    Worker *worker = context;
    worker->status = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    for (;;) {
        sem_post(&worker->done);
        wait_for(&worker->started);
        if (worker->must_exit)
            return NULL;
        worker->job(worker->context, worker->argument);
    }
}

Worker *worker_new(WorkerJob *job, void *context)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){.job = job, .context = context, .core = -1, .timeout = MAX_TIMEOUT};
    sem_init(&worker->started, false, 0);
    sem_init(&worker->done, false, 0);
    const int failure = pthread_create(&worker->thread, NULL, work, worker);
    if (failure)
        g_error("cannot start a thread: %s", g_strerror(failure)); /* as g_thread_new would */
    wait_for(&worker->done);
    return worker;
}

void worker_free(Worker *worker)
{
    if (worker->has_timed_out)
        wait_for(&worker->done);
    worker->must_exit = true;
    sem_post(&worker->started);
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->started);
    sem_destroy(&worker->done);
    fd_close(&worker->status);
    g_free(worker);
}

static bool is_runnable(const Worker *worker)
{
    char status[64] = ""; /* pid (name) state ... */
    if (pread(worker->status, status, sizeof status - 1, 0) <= 0)
        return false;
    const char *name_end = strrchr(status, ')');
    return name_end && g_str_has_prefix(name_end, ") R");
}

static bool ends_within(Worker *worker, GTimeSpan span)
{
    const int64_t end = g_get_monotonic_time() + span;
    const struct timespec deadline = {.tv_sec = end / G_USEC_PER_SEC,
                                      .tv_nsec = end % G_USEC_PER_SEC * 1000};
    return sem_clockwait(&worker->done, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool wait_for_job(Worker *worker, GTimeSpan timeout)
{
    for (const int64_t start = g_get_monotonic_time(); g_get_monotonic_time() - start < SPIN;) {
        if (sem_trywait(&worker->done) == 0)
            return true;
        sched_yield();
    }
    for (GTimeSpan slept = 0; slept <= timeout;) {
        if (ends_within(worker, POLL_INTERVAL))
            return true;
        slept = is_runnable(worker) ? 0 : slept + POLL_INTERVAL;
    }
    return false;
}

/* Taking turns on one core is several times quicker than waking another. */
static void pin_to_this_core(Worker *worker)
{
    const int core = sched_getcpu();
    if (core == worker->core)
        return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    pthread_setaffinity_np(worker->thread, sizeof only, &only);
    worker->core = core;
}

bool worker_run(Worker *worker, uint32_t argument)
{
    if (worker->has_timed_out && !wait_for_job(worker, 0))
        return false;
    worker->argument = argument;
    pin_to_this_core(worker);
    sem_post(&worker->started);
    worker->has_timed_out = !wait_for_job(worker, worker->timeout);
    worker->timeout = worker->has_timed_out ? worker->timeout / 2
                                            : MIN(worker->timeout + TIMEOUT_INCREMENT, MAX_TIMEOUT);
    return !worker->has_timed_out;
}
