#include "workloads/wal/scheduler.h"

#include <semaphore.h>

#include "workloads/wal/fiber.h"

typedef struct {
    Scheduler *scheduler;
    char *name;
    void (*act)(void *);
    void *context;
    Fiber *fiber; /* NULL if it has a thread */
    GThread *thread;
    sem_t turn;
    bool (*is_ready)(void *); /* NULL unless it waits */
    void *awaited;
    bool has_ended;
    Hash observed;
    uint64_t steps; /* since it last observed */
} Actor;

struct Scheduler {
    GPtrArray *actors;
    Fiber *caller; /* of scheduler_run; NULL on threads */
    Chooser *choose;
    void *context;
    ActorId running, left;
    bool is_race;
};

static Actor *actor_at(const Scheduler *scheduler, ActorId id)
{
    return scheduler->actors->pdata[id];
}

static void actor_free(void *pointer)
{
    Actor *actor = pointer;
    g_clear_pointer(&actor->fiber, fiber_free);
    sem_destroy(&actor->turn);
    g_free(actor->name);
    g_free(actor);
}

Scheduler *scheduler_new(Carrier carrier)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){.actors = g_ptr_array_new_with_free_func(actor_free),
                             .caller = carrier == ON_FIBERS ? fiber_new(NULL, NULL) : NULL,
                             .running = NO_ACTOR};
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    g_ptr_array_unref(scheduler->actors);
    g_clear_pointer(&scheduler->caller, fiber_free);
    g_free(scheduler);
}

static void await_turn(Actor *actor)
{
    while (sem_wait(&actor->turn) != 0) {
    }
}

/* NULL once all have ended. */
static Actor *choose_next(Scheduler *scheduler)
{
    const bool goes_on =
        scheduler->running != NO_ACTOR && scheduler_is_ready(scheduler, scheduler->running);
    const Turn turn = {.running = goes_on ? scheduler->running : NO_ACTOR,
                       .is_race = scheduler->is_race};
    scheduler->is_race = false;
    scheduler->running =
        scheduler->left ? scheduler->choose(scheduler->context, scheduler, turn) : NO_ACTOR;
    if (!scheduler->left)
        return NULL;
    if (scheduler->running == NO_ACTOR)
        g_error("the actors are deadlocked");
    Actor *next = actor_at(scheduler, scheduler->running);
    next->is_ready = NULL;
    return next;
}

/* `self` is NULL for the caller of scheduler_run. */
static void hand_over(Scheduler *scheduler, Actor *self)
{
    Actor *next = choose_next(scheduler);
    if (next == self)
        return;
    if (scheduler->caller) {
        fiber_switch(self ? self->fiber : scheduler->caller,
                     next ? next->fiber : scheduler->caller);
        return;
    }
    if (next)
        sem_post(&next->turn);
    if (self && !self->has_ended)
        await_turn(self);
}

static void act_to_end(Actor *actor)
{
    actor->act(actor->context);
    actor->has_ended = true;
    actor->scheduler->left--;
    hand_over(actor->scheduler, actor);
}

static void *run_thread(void *actor)
{
    await_turn(actor);
    act_to_end(actor);
    return NULL;
}

static void run_fiber(void *actor)
{
    for (;;)
        act_to_end(actor);
}

void scheduler_add(Scheduler *scheduler, const char *name, void (*act)(void *), void *context)
{
    Actor *actor = g_new(Actor, 1);
    *actor = (Actor){.scheduler = scheduler,
                     .name = g_strdup(name),
                     .act = act,
                     .context = context,
                     .fiber = scheduler->caller ? fiber_new(run_fiber, actor) : NULL};
    sem_init(&actor->turn, false, 0);
    g_ptr_array_add(scheduler->actors, actor);
}

static Hash blank_memory(const Actor *actor)
{
    return (uintptr_t)actor->act;
}

void scheduler_run(Scheduler *scheduler, Chooser *choose, void *context)
{
    scheduler->choose = choose;
    scheduler->context = context;
    scheduler->left = scheduler_count(scheduler);
    for (ActorId id = 0; id < scheduler_count(scheduler); id++) {
        Actor *actor = actor_at(scheduler, id);
        actor->has_ended = false;
        actor->observed = blank_memory(actor);
        actor->steps = 0;
        if (!actor->fiber)
            actor->thread = g_thread_new(actor->name, run_thread, actor);
    }
    hand_over(scheduler, NULL);
    for (ActorId id = 0; !scheduler->caller && id < scheduler_count(scheduler); id++)
        g_thread_join(actor_at(scheduler, id)->thread);
}

ActorId scheduler_count(const Scheduler *scheduler)
{
    return scheduler->actors->len;
}

ActorId scheduler_running(const Scheduler *scheduler)
{
    return scheduler->running;
}

const char *scheduler_name(const Scheduler *scheduler, ActorId actor)
{
    return actor_at(scheduler, actor)->name;
}

bool scheduler_is_ready(const Scheduler *scheduler, ActorId actor)
{
    const Actor *asked = actor_at(scheduler, actor);
    return !asked->has_ended && (!asked->is_ready || asked->is_ready(asked->awaited));
}

Hash scheduler_memory(const Scheduler *scheduler, ActorId actor)
{
    const Actor *asked = actor_at(scheduler, actor);
    return asked->has_ended ? 0 : HASH_OF(asked->observed, asked->steps);
}

void scheduler_step(Scheduler *scheduler)
{
    if (!scheduler || scheduler->running == NO_ACTOR)
        return;
    Actor *self = actor_at(scheduler, scheduler->running);
    self->steps++;
    hand_over(scheduler, self);
}

void scheduler_hint_race(Scheduler *scheduler)
{
    if (scheduler)
        scheduler->is_race = true;
}

void scheduler_wait(Scheduler *scheduler, bool (*is_ready)(void *), void *context)
{
    Actor *self = actor_at(scheduler, scheduler->running);
    self->is_ready = is_ready;
    self->awaited = context;
    scheduler_step(scheduler);
}

uint64_t scheduler_observe(Scheduler *scheduler, uint64_t value)
{
    if (scheduler && scheduler->running != NO_ACTOR) {
        Actor *self = actor_at(scheduler, scheduler->running);
        self->observed = HASH_OF(self->observed, (Hash)self->steps << 64 | value);
        self->steps = 0;
    }
    return value;
}

void scheduler_forget(Scheduler *scheduler, Hash kept)
{
    Actor *self = actor_at(scheduler, scheduler->running);
    self->observed = HASH_OF(blank_memory(self), kept);
    self->steps = 0;
}

static bool is_free(void *lock)
{
    return !((Lock *)lock)->is_held;
}

void lock_acquire(Scheduler *scheduler, Lock *lock)
{
    if (!scheduler) {
        g_mutex_lock(&lock->mutex);
        return;
    }
    scheduler_wait(scheduler, is_free, lock);
    lock->is_held = true;
}

void lock_release(Scheduler *scheduler, Lock *lock)
{
    if (scheduler)
        lock->is_held = false;
    else
        g_mutex_unlock(&lock->mutex);
}
