/* A job that may come to wait for the filesystem, done on a thread of its own so that the server
 * can stop waiting for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Errand Errand;
typedef void ErrandJob(void *context, uint32_t argument);

Errand *errand_new(ErrandJob *job, void *context);
/* Waits for the job to end, so the mount must answer or be gone. */
void errand_free(Errand *errand);

/* Does the job. False if it is blocked, now or still from an earlier call: it then goes on by
 * itself, and what it writes to must be left alone until a call returns true. */
bool errand_run(Errand *errand, uint32_t argument);
