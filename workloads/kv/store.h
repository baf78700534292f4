/* The embedded store: ranges of keys, a file each, behind the built-in WAL. */
#pragma once

#include "workloads/kv/target.h"
#include "workloads/wal/wal.h"

typedef struct {
    const Policy *policy;
    uint64_t segment_size;        /* 0 for the store's own, or the default */
    uint64_t checkpoint_segments; /* of WAL between checkpoints */
    uint64_t range_min_bytes, range_max_bytes;
    const char *acks; /* the file in which to acknowledge writes, or NULL */
} KvStoreOptions;

typedef struct {
    uint64_t ranges, max_bytes, avg_bytes, min_bytes;
    uint64_t splits, merges; /* the boundaries that were added and removed */
    uint64_t checkpoints;
    GTimeSpan rewriting_time;
    GTimeSpan longest_hold; /* of a latch, by a split, a merge or a compaction */
} KvStoreFigures;

/* Creates the store, or recovers it. Ranges keep their bounds until the ramp has ended. */
KvTarget *kv_store_open(const char *path, const KvStoreOptions *options, GError **error);
/* Brings the ranges within their limits unless a signal has come, checkpoints and frees. */
bool kv_store_close(KvTarget *target, KvStoreFigures *figures, GError **error);

typedef struct {
    uint64_t acknowledged, keys, ranges;
    char *breach; /* what is lost or damaged, or NULL; the caller frees it */
} KvVerdict;

/* Recovers the store and checks it against `acks`, or for NULL against those in a directory that
 * `repro --into` wrote. False if there is no verdict. */
bool kv_store_verify(const char *path, const char *acks, KvVerdict *verdict, GError **error);
