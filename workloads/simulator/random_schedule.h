/* A schedule that a seed picks: the same seed gives the same interleaving.
 *
 * As in PCT (Burckhardt and others, ASPLOS 2010) the ready actor with the highest priority runs,
 * and at a few change points it drops to the lowest, so a preempted actor stays stopped while the
 * others get far. The change points are biased to where a race can begin. */
#pragma once

#include "workloads/wal/scheduler.h"

typedef struct {
    GRand *random;
    GQueue by_priority;                    /* highest first */
    double chance_at_step, chance_at_race; /* of a change point */
} RandomSchedule;

RandomSchedule random_schedule_new(const Scheduler *scheduler, uint32_t seed);
void random_schedule_clear(RandomSchedule *schedule);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RandomSchedule, random_schedule_clear)

Chooser random_schedule_choose;
