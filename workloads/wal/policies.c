#include "workloads/wal/policy.h"

static void stock(Batch *batch)
{
    if (retire(batch, DURABLE_RENAME))
        sync_directory(batch);
    drop_status_files(batch);
}

static void bare_rename(Batch *batch)
{
    if (retire(batch, BARE_RENAME))
        sync_directory(batch);
    drop_status_files(batch);
}

static void status_first(Batch *batch)
{
    retire(batch, BARE_RENAME);
    drop_status_files(batch);
    sync_directory(batch);
}

static void batched(Batch *batch)
{
    retire(batch, BARE_RENAME);
    sync_renamed(batch);
    sync_directory(batch);
    raise_frontier(batch);
    drop_status_files(batch);
}

static void batched_under_marker(Batch *batch)
{
    wal_set_marker(batch->wal, true);
    retire(batch, BARE_RENAME);
    sync_renamed(batch);
    sync_directory(batch);
    raise_frontier(batch);
    wal_set_marker(batch->wal, false);
    drop_status_files(batch);
}

static bool is_past_frontier_or_marked(Wal *wal, uint64_t segment)
{
    return wal_is_past_frontier(wal, segment) || wal_is_marker_set(wal);
}

static bool is_marked(Wal *wal, uint64_t segment)
{
    return wal_is_marker_set(wal);
}

static bool always(Wal *wal, uint64_t segment)
{
    return true;
}

const Policy policies[] = {
    {"remove-per-file", "stock, recycling off", stock, .is_per_file = true},
    {"remove-batched", "unlinks, one directory fsync, then the status files", batched},
    {"remove-status-first", "the status files go before that fsync", status_first},
    {"recycle-per-file", "stock", stock, .is_per_file = true, .recycles = true},
    {"recycle-no-sync", "a bare rename", bare_rename, .is_per_file = true, .recycles = true},
    {"recycle-unguarded", "batched, the write path unchanged", batched, .recycles = true},
    {"recycle-frontier", "v2: any finished install raises the high-water mark", batched,
     wal_is_past_frontier, .recycles = true, .install_raises_frontier = true},
    {"recycle-marker", "v3: v2 and the active-batch marker", batched_under_marker,
     is_past_frontier_or_marked, .recycles = true, .install_raises_frontier = true},
    {"recycle-marker-only", "v3's marker with no high-water mark", batched_under_marker, is_marked,
     .recycles = true},
    {"recycle-owned-frontier", "only a finished batch raises the mark", batched,
     wal_is_past_frontier, .recycles = true},
    {"recycle-writer-syncs", "batched; a writer syncs whenever it opens a segment", batched, always,
     .recycles = true},
    {0},
};

const Policy *policy_named(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Policy *policy = policies; policy->name; policy++) {
        if (g_ascii_strcasecmp(name, policy->name) == 0)
            return policy;
        g_string_append_printf(known, "\n  %-23s %s", policy->name, policy->summary);
    }
    error_set(error, 0, "there is no policy '%s'; the policies are:%s", name, known->str);
    return NULL;
}
