/* The policy lab: writers, an archiver and a checkpointer on the built-in WAL, under one schedule.
 *
 * The directory is a pg_wal. Its acks are "commit END", where END is the record's end in the log,
 * and "redo LSN", which stands for the control file: recovery starts there, or before the first
 * checkpoint at the last segment of the starting tree. */
#pragma once

#include "crashgen/check/checker.h"
#include "workloads/wal/wal.h"

typedef struct {
    const Policy *policy;
    uint64_t segment_size;
    uint64_t segments;     /* that the writers fill */
    uint64_t old_segments; /* that each checkpoint finds, the first one at once */
    uint64_t writers;
    bool preallocates;
} LabOptions;

/* Builds the starting pg_wal in an empty directory. */
bool lab_prepare(const char *directory, const LabOptions *options, GError **error);
/* Runs the actors on a mount over that directory, which it leaves as it was. */
Trace *lab_record(const char *directory, const LabOptions *options, uint32_t schedule,
                  GError **error);

typedef struct {
    uint64_t checkpoints, checkpoint_syncs, commits, commit_syncs;
} LabCosts;

void lab_count_costs(const Trace *trace, LabCosts *costs);

/* --check-wal, then a recovery compared with the acks. */
CheckerFactory lab_checker_new;
