/* A worker thread with a timeout, for a job that may come to wait for the filesystem. If the server
 * did that job itself, it would wait for its own answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Worker Worker;
typedef void WorkerJob(void *context, uint32_t argument);

Worker *worker_new(WorkerJob *job, void *context);
/* Waits for the job to end, so the mount must answer or be gone. */
void worker_free(Worker *worker);

/* Runs the job and waits for it. False if it timed out, or if the last one that did is still
 * blocked. Such a job goes on, so what it writes to must be left alone until a call returns true.
 */
bool worker_run(Worker *worker, uint32_t argument);
