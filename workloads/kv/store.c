/* Opening and closing the store. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "crashgen/check/wal_log.h"
#include "workloads/kv/engine.h"
#include "workloads/wal/policy.h"

enum { DEFAULT_SEGMENT_SIZE = 16 << 20, CHECKPOINTS_RECYCLED_AHEAD = 4 };

KvStore *kv_store_new(const char *path)
{
    KvStore *store = g_new(KvStore, 1);
    *store = (KvStore){.path = g_strdup(path),
                       .directory = -1,
                       .wal_directory = -1,
                       .acks = -1,
                       .ranges = kv_ranges_new(),
                       .writes = g_async_queue_new(),
                       .chores = g_async_queue_new()};
    g_mutex_init(&store->ranges_lock);
    return store;
}

void kv_store_free(KvStore *store)
{
    g_clear_pointer(&store->wal, wal_close);
    g_ptr_array_unref(store->ranges);
    g_async_queue_unref(store->writes);
    g_async_queue_unref(store->chores);
    g_mutex_clear(&store->ranges_lock);
    fd_close(&store->acks);
    fd_close(&store->wal_directory);
    fd_close(&store->directory);
    if (store->error)
        g_error_free(store->error);
    g_free(store->path);
    g_free(store);
}

void kv_store_break(KvStore *store, GError *error)
{
    GError *none = NULL;
    if (!atomic_compare_exchange_strong(&store->error, &none, error))
        g_error_free(error);
}

bool kv_store_check(const KvStore *store, GError **error)
{
    const GError *first = store->error;
    return !first || fail(error, "%s: %s", store->path, first->message);
}

/* A new store's log begins after some empty segments, which its first cleanup recycles. So even a
 * short run writes to segments that the policy has named, as a long or a reopened one does. */
static uint64_t count_spare_segments(const KvStore *store)
{
    const uint64_t affordable = DEFAULT_SEGMENT_SIZE / store->wal_options.segment_size;
    return store->options.policy->recycles
               ? CLAMP(affordable, 1, store->options.checkpoint_segments + 1)
               : 0;
}

/* A crash during the call leaves no store or an empty one; after it, an empty one. */
static bool create(KvStore *store, GError **error)
{
    store->wal_options.segment_size = store->options.segment_size ?: DEFAULT_SEGMENT_SIZE;
    g_ptr_array_add(store->ranges, &(KvRange){INT64_MIN, INT64_MAX, .number = 1});
    const bool ok = kv_control_write(
        store, (count_spare_segments(store) + 1) * store->wal_options.segment_size, error);
    g_ptr_array_steal_index(store->ranges, 0);
    return ok;
}

/* A killed run may have left names that can be seen and are not durable. The policies take every
 * name that they find at the start for durable, and after this call it is. */
static bool open_wal_directory(KvStore *store, GError **error)
{
    if (mkdirat(store->directory, WAL_DIRECTORY_NAME, S_IRWXU) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot make " WAL_DIRECTORY_NAME);
    store->wal_directory =
        openat(store->directory, WAL_DIRECTORY_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = store->wal_directory < 0 ? NULL : file_list(store->wal_directory);
    if (!names)
        return fail_errno(error, "cannot list " WAL_DIRECTORY_NAME);
    store->wal = wal_open(store->wal_directory, &store->wal_options, store->applied);
    for (guint i = 0; i < names->len; i++)
        wal_fsync(store->wal, names->pdata[i]);
    wal_fsync(store->wal, ".");
    return wal_check(store->wal, error);
}

/* The log goes on in a fresh segment, under a new salt that disowns what lies past its old end. */
static bool start_wal(KvStore *store, bool is_new, GError **error)
{
    WalOptions *options = &store->wal_options;
    options->policy = store->options.policy;
    options->recycle_ahead = CHECKPOINTS_RECYCLED_AHEAD * store->options.checkpoint_segments;
    options->salt++;
    store->applied = lsn_round_up(store->applied, options->segment_size);
    if (!open_wal_directory(store, error) || !kv_save_ranges(store, error))
        return false;
    for (uint64_t segment = 1; is_new && segment <= count_spare_segments(store); segment++) {
        g_auto(WalFile) spare = wal_open_segment(store->wal, segment, 0);
    }
    kv_clean_wal(store, store->applied);
    return wal_check(store->wal, error);
}

static bool open_acks(KvStore *store, GError **error)
{
    const char *path = store->options.acks;
    if (path)
        store->acks = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    return !path || store->acks >= 0 || fail_errno(error, "cannot open $POWERCUT_ACKS (%s)", path);
}

static bool prepare(KvStore *store, GError **error)
{
    if (mkdir(store->path, ACCESSPERMS) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot make the directory");
    bool has_store;
    if (!kv_control_claim(store, &has_store, error) || !open_acks(store, error))
        return false;
    /* A parent that we may not read is not one in which we made the directory. */
    if (!has_store && !file_sync_parent(store->path) && errno != EACCES && errno != EINVAL)
        return fail_errno(error, "cannot sync the directory above it");
    if ((!has_store && !create(store, error)) || !kv_recover(store, error))
        return false;
    const uint64_t size = store->wal_options.segment_size;
    if (store->options.segment_size && store->options.segment_size != size)
        return fail(error, "--segment-size: the store was made with %" PRIu64 " bytes", size);
    return start_wal(store, !has_store, error);
}

static void end_ramp(KvTarget *target)
{
    KvStore *store = (KvStore *)target;
    store->may_rewrite = true;
    kv_upkeep_wake(store);
}

KvTarget *kv_store_open(const char *path, const KvStoreOptions *options, GError **error)
{
    KvStore *store = kv_store_new(path);
    store->target = (KvTarget){.perform = kv_perform, .end_ramp = end_ramp};
    store->options = *options;
    if (!prepare(store, error)) {
        g_prefix_error(error, "%s: ", path);
        kv_store_free(store);
        return NULL;
    }
    kv_upkeep_start(store);
    kv_committer_start(store);
    return &store->target;
}

static KvStoreFigures measure(const KvStore *store)
{
    KvStoreFigures figures = store->figures;
    uint64_t total = 0;
    figures.min_bytes = UINT64_MAX;
    for (guint i = 0; i < store->ranges->len; i++) {
        const uint64_t size = ((const KvRange *)store->ranges->pdata[i])->live_bytes;
        figures.max_bytes = MAX(figures.max_bytes, size);
        figures.min_bytes = MIN(figures.min_bytes, size);
        total += size;
    }
    figures.ranges = store->ranges->len;
    figures.avg_bytes = total / MAX(figures.ranges, 1);
    return figures;
}

bool kv_store_close(KvTarget *target, KvStoreFigures *figures, GError **error)
{
    g_autoptr(KvStore) store = (KvStore *)target;
    kv_committer_stop(store);
    kv_upkeep_stop(store);
    GError *failure = NULL;
    if (!store->error && !kv_save_ranges(store, &failure))
        kv_store_break(store, failure);
    *figures = measure(store);
    return kv_store_check(store, error);
}
