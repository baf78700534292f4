/* Writers, an archiver and a checkpointer on the built-in WAL.
 *
 * The directory is a pg_wal. Its acks are "commit END", where END is the record's end in the log,
 * and "redo LSN", which stands for the control file: recovery starts there, or before the first
 * checkpoint at the last segment of the starting tree. */
#pragma once

#include "workloads/wal/policy.h"

typedef struct {
    uint64_t segment_size;
    uint64_t segments;     /* that the writers fill */
    uint64_t old_segments; /* that each checkpoint finds, the first one at once */
    uint64_t writers;
    bool preallocates;
} SimulatorOptions;

/* How many the starting tree has. */
static inline uint64_t simulator_first_segments(const SimulatorOptions *options)
{
    return options->old_segments + 1;
}

typedef struct Simulation Simulation;

/* Adds them to a scheduler that has no others. */
Simulation *simulation_new(const SimulatorOptions *options, const Policy *policy,
                           Scheduler *scheduler);
void simulation_free(Simulation *simulation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulation, simulation_free)

/* One schedule, on a system that holds the starting tree. */
bool simulation_run(Simulation *simulation, WalSystem *system, Chooser *choose, void *context,
                    GError **error);

/* These are for the chooser. */

/* Of the memory that they share. */
Hash simulation_hash_memory(const Simulation *simulation);
/* They make no further call, and soon end. That is no error. */
void simulation_abandon(Simulation *simulation);
