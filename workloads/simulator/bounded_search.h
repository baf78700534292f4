/* Runs the actors in memory under every schedule with few preemptions, the fewest first. A
 * *preemption* takes the turn from an actor that could go on; when one waits or ends, every choice
 * of the next is free.
 *
 * A run is given up where it is about to give the same actor the turn in the same state as another
 * run did with no more preemptions behind it: that one has all of its futures. The state is the
 * actors' own memories, what they share, their descriptors, and the disk's crash key. So schedules
 * that only reorder independent steps meet, but nothing has to say which steps those are, and no
 * reordering can carry a schedule over the bound, as it can with sleep sets. */
#pragma once

#include "workloads/simulator/memory_disk.h"

typedef struct {
    MemoryDisk *disk;
    uint32_t preemptions;
    Seq first_new_cut; /* whose crash key no run had before; SEQ_NEVER if there is none */
} Run;

typedef struct {
    const SimulatorOptions *options;
    const Policy *policy;
    uint32_t preemptions;
    bool only_at_races; /* it preempts only where Turn.is_race says */
    uint64_t most_steps;
    /* Is shown each run, and ends the search with false. */
    bool (*visit)(void *context, const Run *run);
    /* For tests. If it is set no run is given up, and it is shown what each move has led to. */
    void (*watch)(void *context, const void *move, Hash outcome);
    void *context;

    /* What came of it. */
    uint64_t runs, steps;
    uint64_t crash_keys;
    Hash sum_of_crash_keys;
    bool is_finished; /* and not ended by `visit` or by `most_steps` */
} BoundedSearch;

bool bounded_search_run(BoundedSearch *search, GError **error);
