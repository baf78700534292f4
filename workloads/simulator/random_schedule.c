#include "workloads/simulator/random_schedule.h"

RandomSchedule random_schedule_new(const Scheduler *scheduler, uint32_t seed)
{
    RandomSchedule self = {.random = g_rand_new_with_seed(seed)};
    self.chance_at_step = g_rand_double_range(self.random, 0, 0.03);
    self.chance_at_race = g_rand_double_range(self.random, 0.4, 0.8);
    for (ActorId actor = 0; actor < scheduler_count(scheduler); actor++)
        g_queue_push_nth(&self.by_priority, GUINT_TO_POINTER(actor),
                         g_rand_int_range(self.random, 0, (gint32)actor + 1));
    return self;
}

void random_schedule_clear(RandomSchedule *self)
{
    g_queue_clear(&self->by_priority);
    g_rand_free(self->random);
}

ActorId random_schedule_choose(void *context, const Scheduler *scheduler, Turn turn)
{
    RandomSchedule *self = context;
    if (turn.running != NO_ACTOR &&
        g_rand_double(self->random) <
            (turn.is_race ? self->chance_at_race : self->chance_at_step)) {
        g_queue_remove(&self->by_priority, GUINT_TO_POINTER(turn.running));
        g_queue_push_tail(&self->by_priority, GUINT_TO_POINTER(turn.running));
    }
    for (const GList *link = self->by_priority.head; link; link = link->next)
        if (scheduler_is_ready(scheduler, GPOINTER_TO_UINT(link->data)))
            return GPOINTER_TO_UINT(link->data);
    return NO_ACTOR;
}
