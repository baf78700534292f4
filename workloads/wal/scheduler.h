/* Runs actors one at a time, and changes between them only at steps, as a chooser says.
 *
 * It also keeps a hash of each actor's *memory*: how many steps it has taken, and all that it has
 * observed of what it shares with others. An actor does the same from equal memories on.
 *
 * With a NULL scheduler, steps do nothing and locks are plain mutexes. */
#pragma once

#include <stdbool.h>

#include "util/hash.h"

typedef struct Scheduler Scheduler;

/* From 0, in the order in which they were added. */
typedef uint32_t ActorId;
#define NO_ACTOR UINT32_MAX

typedef struct {
    ActorId running; /* NO_ACTOR unless the one that ran last could go on */
    bool is_race;    /* it has just shown a name, or made a file for one that it missed */
} Turn;

/* Returns an actor that is ready, or NO_ACTOR if none is. */
typedef ActorId Chooser(void *context, const Scheduler *scheduler, Turn turn);

typedef enum {
    ON_THREADS, /* so that a recording can tell the actors apart */
    ON_FIBERS,
} Carrier;

Scheduler *scheduler_new(Carrier carrier);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* The name becomes the thread's. */
void scheduler_add(Scheduler *scheduler, const char *name, void (*act)(void *), void *context);
/* Each actor from its start, until all have ended. It can be called again. */
void scheduler_run(Scheduler *scheduler, Chooser *choose, void *context);

ActorId scheduler_count(const Scheduler *scheduler);
/* NO_ACTOR outside a run. */
ActorId scheduler_running(const Scheduler *scheduler);
const char *scheduler_name(const Scheduler *scheduler, ActorId actor);
bool scheduler_is_ready(const Scheduler *scheduler, ActorId actor);
/* Equal for actors that have the same `act` and have not begun, and 0 once one has ended. */
Hash scheduler_memory(const Scheduler *scheduler, ActorId actor);

/* For the actor that runs. */
void scheduler_step(Scheduler *scheduler);
void scheduler_hint_race(Scheduler *scheduler);
void scheduler_wait(Scheduler *scheduler, bool (*is_ready)(void *), void *context);
/* Every value that it reads from what others can change must pass through here. Returns it. */
uint64_t scheduler_observe(Scheduler *scheduler, uint64_t value);
/* At the head of its main loop: from here on it depends on nothing of its past but `kept`. */
void scheduler_forget(Scheduler *scheduler, Hash kept);

typedef struct {
    GMutex mutex;
    bool is_held; /* under a scheduler */
} Lock;

void lock_acquire(Scheduler *scheduler, Lock *lock);
void lock_release(Scheduler *scheduler, Lock *lock);
