/* The background thread, and checkpoints. */
#include "workloads/kv/engine.h"

/* Returns where recovery may start now, or 0. A crash during the call leaves the earlier control
 * file, and all that it needs. */
static Lsn sync_ranges(KvStore *store, GError **error)
{
    const Lsn redo = store->applied; /* before the lengths, so that they cover it */
    for (guint i = 0; i < store->ranges->len; i++) {
        KvRange *range = store->ranges->pdata[i];
        const uint64_t length = range->length;
        if (length > range->synced && fdatasync(range->fd) != 0)
            return fail_errno(error, "cannot sync %s", range->name);
        range->synced = length;
    }
    if (fsync(store->directory) != 0)
        return fail_errno(error, "cannot sync the directory");
    return kv_control_write(store, redo, error) ? redo : 0;
}

static bool remove_unused_files(const KvStore *store, GError **error)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < store->ranges->len; i++)
        g_hash_table_add(used, ((KvRange *)store->ranges->pdata[i])->name);
    g_autoptr(GPtrArray) names = file_list(store->directory);
    if (!names)
        return fail_errno(error, "cannot list the directory");
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!g_hash_table_contains(used, name) &&
            g_regex_match_simple("^" RANGE_FILE_PREFIX "\\d{6,}$", name, 0, 0) &&
            unlinkat(store->directory, name, 0) != 0)
            return fail_errno(error, "cannot remove %s", name);
    }
    return true;
}

bool kv_save_ranges(KvStore *store, GError **error)
{
    return sync_ranges(store, error) && remove_unused_files(store, error);
}

void kv_clean_wal(KvStore *store, Lsn redo)
{
    const uint64_t size = store->wal_options.segment_size;
    store->checkpoint_due_at = (redo / size + store->options.checkpoint_segments) * size;
    wal_clean(store->wal, redo);
}

bool kv_checkpoint_if_due(KvStore *store, GError **error)
{
    if (store->applied < store->checkpoint_due_at)
        return true;
    const Lsn redo = sync_ranges(store, error);
    if (!redo)
        return false;
    kv_clean_wal(store, redo);
    store->figures.checkpoints++;
    return wal_check(store->wal, error);
}

static bool do_chores(KvStore *store, GError **error)
{
    for (bool has_changed = true; has_changed && !store->error;) {
        has_changed = false;
        if (!kv_checkpoint_if_due(store, error))
            return false;
        const int64_t started = g_get_monotonic_time();
        if (store->may_rewrite && !kv_rewrite_ranges(store, &has_changed, error))
            return false;
        if (has_changed && !kv_save_ranges(store, error))
            return false;
        if (has_changed)
            store->figures.rewriting_time += g_get_monotonic_time() - started;
    }
    return true;
}

static void *run_upkeep(void *context)
{
    KvStore *store = context;
    for (bool is_last = false; !is_last;) {
        g_async_queue_pop(store->chores);
        is_last = store->is_closing;
        GError *error = NULL;
        if (!do_chores(store, &error))
            kv_store_break(store, error);
    }
    return NULL;
}

void kv_upkeep_start(KvStore *store)
{
    store->upkeep = g_thread_new("upkeep", run_upkeep, store);
}

void kv_upkeep_wake(KvStore *store)
{
    if (g_async_queue_length(store->chores) <= 0)
        g_async_queue_push(store->chores, store);
}

void kv_upkeep_stop(KvStore *store)
{
    store->is_closing = true;
    kv_upkeep_wake(store);
    g_thread_join(store->upkeep);
}
