/* Records random schedules of the actors on a real mount. */
#pragma once

#include "trace/format/trace.h"
#include "workloads/simulator/simulation.h"

typedef struct Simulator Simulator;

/* Builds the starting pg_wal in a temporary directory. */
Simulator *simulator_new(const SimulatorOptions *options, GError **error);
void simulator_free(Simulator *simulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulator, simulator_free)

/* Runs the actors on a mount over that directory, which it leaves as it was. */
Trace *simulator_record(Simulator *simulator, const Policy *policy, uint32_t schedule,
                        GError **error);

typedef struct {
    uint64_t checkpoints, checkpoint_syncs, commits, commit_syncs;
} SimulatorCosts;

void simulator_count_costs(const Trace *trace, SimulatorCosts *costs);
