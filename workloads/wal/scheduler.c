#include "workloads/wal/scheduler.h"

#include <semaphore.h>

typedef struct {
    Scheduler *scheduler;
    char *name;
    void (*act)(void *);
    void *context;
    GThread *thread;
    sem_t turn;
    bool (*is_ready)(void *); /* NULL unless it waits */
    void *awaited;
} Actor;

struct Scheduler {
    GRand *random;
    GPtrArray *actors;
    GQueue by_priority; /* those that have not ended, highest first */
    Actor *running;
    double chance_at_step, chance_at_race; /* of a change point */
};

static void actor_free(void *pointer)
{
    Actor *actor = pointer;
    sem_destroy(&actor->turn);
    g_free(actor->name);
    g_free(actor);
}

Scheduler *scheduler_new(uint32_t seed)
{
    Scheduler *scheduler = g_new0(Scheduler, 1);
    scheduler->random = g_rand_new_with_seed(seed);
    scheduler->actors = g_ptr_array_new_with_free_func(actor_free);
    scheduler->chance_at_step = g_rand_double_range(scheduler->random, 0, 0.03);
    scheduler->chance_at_race = g_rand_double_range(scheduler->random, 0.4, 0.8);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    g_ptr_array_unref(scheduler->actors);
    g_rand_free(scheduler->random);
    g_free(scheduler);
}

static void await_turn(Actor *actor)
{
    while (sem_wait(&actor->turn) != 0) {
    }
}

/* `self` is NULL for a caller that wants no further turn. */
static void hand_over(Scheduler *scheduler, Actor *self)
{
    for (const GList *link = scheduler->by_priority.head; link; link = link->next) {
        Actor *next = link->data;
        if (next->is_ready && !next->is_ready(next->awaited))
            continue;
        next->is_ready = NULL;
        scheduler->running = next;
        if (next != self) {
            sem_post(&next->turn);
            if (self)
                await_turn(self);
        }
        return;
    }
    if (scheduler->by_priority.length)
        g_error("the actors are deadlocked");
}

static void *run_actor(void *pointer)
{
    Actor *actor = pointer;
    await_turn(actor);
    actor->act(actor->context);
    g_queue_remove(&actor->scheduler->by_priority, actor);
    hand_over(actor->scheduler, NULL);
    return NULL;
}

void scheduler_add(Scheduler *scheduler, const char *name, void (*act)(void *), void *context)
{
    Actor *actor = g_new(Actor, 1);
    *actor = (Actor){scheduler, g_strdup(name), act, context};
    sem_init(&actor->turn, false, 0);
    g_ptr_array_add(scheduler->actors, actor);
    g_queue_push_nth(&scheduler->by_priority, actor,
                     g_rand_int_range(scheduler->random, 0, (gint32)scheduler->actors->len));
    actor->thread = g_thread_new(name, run_actor, actor);
}

void scheduler_run(Scheduler *scheduler)
{
    hand_over(scheduler, NULL);
    for (guint i = 0; i < scheduler->actors->len; i++)
        g_thread_join(((Actor *)scheduler->actors->pdata[i])->thread);
}

static void maybe_demote(Scheduler *scheduler, double chance)
{
    if (g_rand_double(scheduler->random) >= chance)
        return;
    g_queue_remove(&scheduler->by_priority, scheduler->running);
    g_queue_push_tail(&scheduler->by_priority, scheduler->running);
}

void scheduler_step(Scheduler *scheduler)
{
    if (!scheduler)
        return;
    maybe_demote(scheduler, scheduler->chance_at_step);
    hand_over(scheduler, scheduler->running);
}

void scheduler_hint_race(Scheduler *scheduler)
{
    if (scheduler)
        maybe_demote(scheduler, scheduler->chance_at_race);
}

void scheduler_wait(Scheduler *scheduler, bool (*is_ready)(void *), void *context)
{
    scheduler->running->is_ready = is_ready;
    scheduler->running->awaited = context;
    scheduler_step(scheduler);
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
