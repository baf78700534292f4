/* The WAL simulator: writers, an archiver and a checkpointer on the built-in WAL, under one
 * schedule.
 *
 * The directory is a pg_wal. Its acks are "commit END", where END is the record's end in the log,
 * and "redo LSN", which stands for the control file: recovery starts there, or before the first
 * checkpoint at the last segment of the starting tree. */
#pragma once

#include "trace/format/trace.h"
#include "workloads/wal/wal.h"

typedef struct {

    uint64_t segment_size;
    uint64_t segments;     /* that the writers fill */
    uint64_t old_segments; /* that each checkpoint finds, the first one at once */
    uint64_t writers;
    bool preallocates;
} SimulatorOptions;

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
