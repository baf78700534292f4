/* What a trace promises about the segments in a pg_wal directory, cut by cut. */
#pragma once

#include "crashgen/model/plan.h"

enum { SEGMENT_NAME_LENGTH = 24 };

typedef struct {
    Seq seq, synced_at;
    uint64_t high; /* the furthest that it, or a write before it, reaches */
} SegmentWrite;

/* One file's time under one segment name. What never happens is SEQ_NEVER. */
typedef struct Segment {
    char name[SEGMENT_NAME_LENGTH + 1];
    Seq named_at, retired_at;
    Seq ready_at, done_at, done_durable_at;
    GArray *writes;
    struct Segment *earlier; /* under the same name */
    /* Only while the trace is read. */
    Ino ino;
    GArray *unsynced;
    Hash synced_sum;
} Segment;

typedef struct {
    GHashTable *by_name; /* the latest of each name */
    GPtrArray *dropped;  /* retired before they were archived */
    uint64_t segment_size;
    uint64_t writes, synced_writes, renamings; /* the last counts names that come or go */

    Hash *in_force; /* by cut */
} WalPromises;

WalPromises *wal_promises_new(const Plan *plan, GError **error);
void wal_promises_free(WalPromises *promises);

/* The segment that last had the name by the cut; NULL if none did. */
const Segment *wal_segment_at(const WalPromises *promises, const char *name, Seq cut);

bool wal_is_segment_name(const char *name);
/* The root's pg_wal if it has one, else the root. */
Ino wal_directory(const Tree *tree);
Ino wal_status_directory(const Tree *tree);
