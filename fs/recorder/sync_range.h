/* msync, and an fsync through io_uring, can promise one range, but reach us as a sync of the file.
 * The caller is parked in its request, so /proc tells which it was. */
#pragma once

#include "trace/tree/tree.h"

typedef enum { SYNC_IS_WHOLE, SYNC_IS_RANGE, SYNC_IS_PART_OF_WRITE, SYNC_IS_UNKNOWN } SyncScope;

typedef struct {
    SyncScope scope;
    Range range;
} SyncExtent;

/* None of these is for the serving thread: the caller's memory map may be locked by a thread that
 * waits for us. */
SyncExtent sync_extent_of_call(uint32_t thread, dev_t device, Ino ino);

static inline bool is_ring_worker(const char *thread_name)
{
    return thread_name && g_str_has_prefix(thread_name, "iou-wrk");
}

/* `positions` is the caller's to keep between calls: by ring and file, the last request found. */
SyncExtent sync_extent_of_ring(uint32_t thread, dev_t device, Ino ino, GHashTable *positions);
