/* Runs threads one at a time, and changes between them only at steps, as a seed says: the same seed
 * gives the same interleaving.
 *
 * As in PCT (Burckhardt and others, ASPLOS 2010) the runnable actor with the highest priority runs,
 * and at a few change points it drops to the lowest, so a preempted actor stays stopped while the
 * others get far. The change points are biased to where a race can begin.
 *
 * With a NULL scheduler, steps do nothing and locks are plain mutexes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Scheduler Scheduler;

typedef struct {
    GMutex mutex;
    bool is_held; /* under a scheduler */
} Lock;

Scheduler *scheduler_new(uint32_t seed);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* The name becomes the thread's. */
void scheduler_add(Scheduler *scheduler, const char *name, void (*act)(void *), void *context);
/* Until all have ended. */
void scheduler_run(Scheduler *scheduler);

void scheduler_step(Scheduler *scheduler);
/* The actor has just shown a name, or missed one, that another may care about. */
void scheduler_hint_race(Scheduler *scheduler);
void scheduler_wait(Scheduler *scheduler, bool (*is_ready)(void *), void *context);

void lock_acquire(Scheduler *scheduler, Lock *lock);
void lock_release(Scheduler *scheduler, Lock *lock);
