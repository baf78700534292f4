/* A policy: how a checkpoint gets rid of old segments, and what a writer does about it. */
#pragma once

#include "workloads/wal/engine.h"

/* Some of the old segments of one checkpoint. */
typedef struct {
    Wal *wal;
    const uint64_t *old;
    size_t count;
    GArray *renamed;           /* the new numbers that they were given */
    uint64_t *next_free, last; /* the numbers that recycling may hand out */
} Batch;

struct Policy {
    const char *name, *summary;
    void (*clean)(Batch *batch);
    /* Asked when a writer has opened a segment: must it sync that file and the directory? */
    bool (*writer_must_sync)(Wal *wal, uint64_t segment);
    bool is_per_file; /* every batch is one segment */
    bool recycles;
    bool install_raises_frontier;
};

/* Ended by one with no name. */
extern const Policy policies[];

const Policy *policy_named(const char *name, GError **error);

/* The steps that policies are made of. Each applies to the whole batch. */

/* Renames the segments that there is room for, if the policy recycles, then unlinks the others.
 * Returns how many it unlinked. */
size_t retire(Batch *batch, RenameKind kind);
void sync_renamed(Batch *batch);
void sync_directory(Batch *batch);
void raise_frontier(Batch *batch);
void drop_status_files(Batch *batch);
