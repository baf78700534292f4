/* Splits, merges and compactions: each copies some neighbouring ranges into new ones.
 *
 * A range's file only grows, so the copy runs beside the writers and then fetches what they have
 * added meanwhile, in ever shorter rounds. Only the last round holds the latches. */
#include "util/array.h"
#include "util/interrupt.h"
#include "workloads/kv/engine.h"

enum {
    MOST_PIECES = 64,
    KEYS_PER_LATCH = 256,
    REST_PER_WORK = 2,
    MOST_VAIN_ROUNDS = 3,
    LEAD_FOR_REST = 3,      /* bytes copied for each that the writers add */
    STRIDE = 16 << 10,      /* bytes copied between rests: a client may be waiting for this core */
    LAST_ROUND = 128 << 10, /* so few bytes may be copied under the latches */
    LEAST_GARBAGE = 64 << 10
};

typedef struct {
    KvStore *store;
    const char *name; /* as a latch's holder */
    GPtrArray *old, *new;
    uint64_t *copied; /* for each old range */
    KvRange *source;
    bool holds_latches;
    uint64_t length_at_start, bytes_read, stride_bytes;
    int64_t stride_start;
} Rewrite;

static bool is_too_large(const KvStore *store, const KvRange *range)
{
    return range->live_bytes > store->options.range_max_bytes && range->keys > 1;
}

bool kv_is_overgrown(const KvStore *store, const KvRange *range)
{
    return is_too_large(store, range) || range->length > 2 * range->live_bytes + LEAST_GARBAGE;
}

/* Leaves the disk and the processor to the clients. Also the latch, which is not fair: taken again
 * at once, it would never reach those who wait for it. */
static void rest(const KvStore *store, int64_t working_since)
{
    if (!store->is_closing)
        g_usleep((gulong)(1 + REST_PER_WORK * (g_get_monotonic_time() - working_since)));
}

/* Adds the keys at which pieces of about equal size begin: at least one, given two keys. */
static void choose_boundaries(const Rewrite *rewrite, KvRange *range, GArray *firsts)
{
    const uint64_t size = range->live_bytes;
    const uint64_t pieces =
        CLAMP(size / rewrite->store->options.range_max_bytes + 1, 2, MOST_PIECES);
    uint64_t passed = 0;
    KvSlot slot = {.key = range->first};
    for (bool has_more = true; has_more && firsts->len < pieces;) {
        kv_range_latch(range, rewrite->name, NULL);
        const int64_t started = g_get_monotonic_time();
        GTreeNode *node = (passed ? g_tree_upper_bound : g_tree_lower_bound)(range->index, &slot);
        for (int i = 0; node && i < KEYS_PER_LATCH && firsts->len < pieces; i++) {
            slot = *(const KvSlot *)g_tree_node_key(node);
            node = g_tree_node_next(node);
            if (passed && (passed + slot.size / 2 >= size * firsts->len / pieces ||
                           (!node && firsts->len == 1)))
                g_array_append_val(firsts, slot.key);
            passed += slot.size;
        }
        has_more = node != NULL;
        kv_range_unlatch(range);
        rest(rewrite->store, started);
    }
}

static bool create_ranges(Rewrite *rewrite, const GArray *firsts, GError **error)
{
    KvStore *store = rewrite->store;
    const KvRange *rightmost = rewrite->old->pdata[rewrite->old->len - 1];
    for (guint i = 0; i < firsts->len; i++) {
        const Key last =
            i + 1 < firsts->len ? g_array_index(firsts, Key, i + 1) - 1 : rightmost->last;
        KvRange *range = kv_range_open(store->directory, ++store->last_range_number,
                                       g_array_index(firsts, Key, i), last, 0, error);
        if (!range)
            return false;
        g_ptr_array_add(rewrite->new, range);
    }
    return true;
}

static bool write_new_ranges(const Rewrite *rewrite, GError **error)
{
    for (guint i = 0; i < rewrite->new->len; i++) {
        if (!kv_range_write(rewrite->new->pdata[i], error))
            return false;
        if (!rewrite->holds_latches)
            kv_range_write_behind(rewrite->new->pdata[i]);
    }
    return true;
}

static uint64_t old_length(const Rewrite *rewrite)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < rewrite->old->len; i++)
        bytes += ((const KvRange *)rewrite->old->pdata[i])->length;
    return bytes;
}

/* It rests only while well ahead of the writers, or the range would grow as fast as it is copied.
 */
static bool end_stride(Rewrite *rewrite, GError **error)
{
    if (!write_new_ranges(rewrite, error))
        return false;
    rewrite->stride_bytes = 0;
    if (rewrite->holds_latches)
        return true;
    const uint64_t added = old_length(rewrite) - rewrite->length_at_start;
    if (rewrite->bytes_read > LEAD_FOR_REST * added)
        rest(rewrite->store, rewrite->stride_start);
    const bool ok = kv_checkpoint_if_due(rewrite->store, error);
    rewrite->stride_start = g_get_monotonic_time();
    return ok;
}

static bool copy_entry(void *context, const KvEntry *entry, uint64_t offset, GError **error)
{
    Rewrite *rewrite = context;
    if (!rewrite->holds_latches)
        kv_range_latch(rewrite->source, rewrite->name, NULL);
    const bool is_live = kv_range_find(rewrite->source, entry->key).offset == offset;
    if (!rewrite->holds_latches)
        kv_range_unlatch(rewrite->source);
    if (is_live)
        kv_range_add(kv_ranges_find(rewrite->new, entry->key), entry);
    rewrite->bytes_read += kv_entry_size(entry);
    rewrite->stride_bytes += kv_entry_size(entry);
    return rewrite->stride_bytes < STRIDE || end_stride(rewrite, error);
}

static bool copy_round(Rewrite *rewrite, GError **error)
{
    for (guint i = 0; i < rewrite->old->len; i++) {
        rewrite->source = rewrite->old->pdata[i];
        const uint64_t from = rewrite->copied[i];
        rewrite->copied[i] = rewrite->source->length;
        if (!kv_range_scan(rewrite->source, from, rewrite->copied[i], copy_entry, rewrite, error))
            return false;
    }
    return write_new_ranges(rewrite, error);
}

/* Until little is left, or it keeps gaining nothing on the writers, who will then have to wait. One
 * such round proves nothing: a checkpoint may have come between. */
static bool catch_up(Rewrite *rewrite, GError **error)
{
    rewrite->length_at_start = old_length(rewrite);
    rewrite->stride_start = g_get_monotonic_time();
    for (uint64_t before = UINT64_MAX, vain_rounds = 0;;) {
        const uint64_t behind = old_length(rewrite) - rewrite->bytes_read;
        vain_rounds += behind >= before;
        if (behind <= LAST_ROUND || vain_rounds > MOST_VAIN_ROUNDS)
            return true;
        if (!copy_round(rewrite, error))
            return false;
        before = behind;
    }
}

static void replace_ranges(const Rewrite *rewrite, guint at)
{
    KvStore *store = rewrite->store;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&store->ranges_lock);
    g_ptr_array_remove_range(store->ranges, at, rewrite->old->len);
    for (guint i = 0; i < rewrite->new->len; i++)
        g_ptr_array_insert(store->ranges, (gint)(at + i),
                           g_atomic_rc_box_acquire(rewrite->new->pdata[i]));
    store->figures.splits += rewrite->new->len - 1;
    store->figures.merges += rewrite->old->len - 1;
}

static bool switch_over(Rewrite *rewrite, guint at, GError **error)
{
    const int64_t started = g_get_monotonic_time();
    for (guint i = 0; i < rewrite->old->len; i++)
        kv_range_latch(rewrite->old->pdata[i], rewrite->name, NULL);
    rewrite->holds_latches = true;
    const bool ok = copy_round(rewrite, error);
    if (ok)
        replace_ranges(rewrite, at);
    for (guint i = 0; i < rewrite->old->len; i++) {
        KvRange *range = rewrite->old->pdata[i];
        range->is_replaced = ok;
        kv_range_unlatch(range);
    }
    const GTimeSpan held = g_get_monotonic_time() - started;
    rewrite->store->figures.longest_hold = MAX(rewrite->store->figures.longest_hold, held);
    return ok;
}

/* Returns how many ranges took the place of the `count` from `at` on, or 0. */
static guint rewrite_run(KvStore *store, guint at, guint count, GError **error)
{
    KvRange *leftmost = store->ranges->pdata[at];
    const bool splits = count == 1 && is_too_large(store, leftmost);
    g_autoptr(GPtrArray) old = kv_ranges_new(), new = kv_ranges_new();
    g_autofree uint64_t *copied = g_new0(uint64_t, count);
    const char *name = count > 1 ? "a merge" : (splits ? "a split" : "a compaction");
    Rewrite rewrite = {store, name, old, new, copied};
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(old, g_atomic_rc_box_acquire(store->ranges->pdata[at + i]));
    g_autoptr(GArray) firsts = ARRAY_NEW(Key);
    g_array_append_val(firsts, leftmost->first);
    if (splits)
        choose_boundaries(&rewrite, leftmost, firsts);
    const bool ok = create_ranges(&rewrite, firsts, error) && catch_up(&rewrite, error) &&
                    switch_over(&rewrite, at, error);
    return ok ? new->len : 0;
}

/* A neighbour joins while it or the result so far is too small, and the result would not split. */
static guint count_mergeable(const KvStore *store, guint at)
{
    uint64_t total = ((const KvRange *)store->ranges->pdata[at])->live_bytes;
    guint count = 1;
    for (; at + count < store->ranges->len && count < MOST_PIECES; count++) {
        const uint64_t next = ((const KvRange *)store->ranges->pdata[at + count])->live_bytes;
        if (MIN(total, next) >= store->options.range_min_bytes ||
            total + next > store->options.range_max_bytes)
            break;
        total += next;
    }
    return count;
}

bool kv_rewrite_ranges(KvStore *store, bool *has_changed, GError **error)
{
    for (guint at = 0, step; at < store->ranges->len && !interrupt_signal(); at += step) {
        const guint count = count_mergeable(store, at);
        const bool is_needed = count > 1 || kv_is_overgrown(store, store->ranges->pdata[at]);
        step = is_needed ? rewrite_run(store, at, count, error) : 1;
        if (!step || !kv_checkpoint_if_due(store, error))
            return false;
        *has_changed |= is_needed;
    }
    return true;
}
