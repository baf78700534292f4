/* The foreground: reads, and writes with group commit. */
#include <inttypes.h>

#include "workloads/kv/engine.h"
#include "workloads/kv/wakeup.h"

enum {
    LARGEST_GROUP = 8 << 20 /* bytes, and one write more */
};

typedef struct {
    KvRequest *request; /* NULL ends the committer */
    int64_t queued_at;
    bool is_committed;
    sem_t done;
} Write;

/* Returns a reference to the key's range, latched. */
static KvRange *latch_range_of(KvStore *store, Key key, const char *holder, KvWaits *waits)
{
    for (;;) {
        g_mutex_lock(&store->ranges_lock);
        g_autoptr(KvRange) range = g_atomic_rc_box_acquire(kv_ranges_find(store->ranges, key));
        g_mutex_unlock(&store->ranges_lock);
        kv_range_latch(range, holder, waits);
        if (!range->is_replaced)
            return g_steal_pointer(&range);
        kv_range_unlatch(range);
    }
}

bool kv_get(KvStore *store, Key key, KvEntry **entry, KvWaits *waits, GError **error)
{
    g_autoptr(KvRange) range = latch_range_of(store, key, "a read", waits);
    const KvSlot slot = kv_range_find(range, key);
    kv_range_unlatch(range);
    *entry = slot.size ? kv_range_read(range, slot, error) : NULL;
    return *entry || !slot.size;
}

bool kv_apply(KvStore *store, const KvEntry *entry, KvWaits *waits, GError **error)
{
    g_autoptr(KvRange) range = latch_range_of(store, entry->key, "a write", waits);
    kv_range_add(range, entry);
    const bool ok = kv_range_write(range, error);
    kv_range_unlatch(range);
    kv_range_write_behind(range);
    if (store->may_rewrite && kv_is_overgrown(store, range))
        kv_upkeep_wake(store);
    return ok;
}

static bool acknowledge(const KvStore *store, const GPtrArray *entries, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; store->acks >= 0 && i < entries->len; i++) {
        const KvEntry *entry = entries->pdata[i];
        g_string_append_printf(lines, ACK_PREFIX "%" PRId64 " %" PRIu64 "\n", entry->key,
                               entry->lsn);
    }
    for (size_t done = 0; done < lines->len;) {
        const ssize_t count = write(store->acks, lines->str + done, lines->len - done);
        if (count < 0)
            return fail_errno(error, "cannot write to $POWERCUT_ACKS");
        done += (size_t)count;
    }
    return true;
}

/* A crash during the call keeps some prefix of the group. After it, all of the group is as durable
 * as the policy makes the WAL. */
static bool commit(KvStore *store, WalWriter *writer, const GPtrArray *group, KvWaits *waits,
                   GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_full(group->len, g_free);
    Lsn end = store->applied;
    for (guint i = 0; i < group->len; i++) {
        const KvRequest *request = ((const Write *)group->pdata[i])->request;
        KvEntry *entry = kv_entry_new(request->key, end, request->value, request->length);
        g_ptr_array_add(entries, entry);
        end = wal_append(store->wal, entry, (uint32_t)kv_entry_size(entry));
    }
    const int64_t started = g_get_monotonic_time();
    writer->opening_time = 0;
    if (!wal_flush(writer, end))
        return wal_check(store->wal, error);
    waits->segment_switch = writer->opening_time;
    waits->wal_sync = g_get_monotonic_time() - started - writer->opening_time;
    for (guint i = 0; i < entries->len; i++)
        if (!kv_apply(store, entries->pdata[i], waits, error))
            return false;
    store->applied = end;
    if (end >= store->checkpoint_due_at)
        kv_upkeep_wake(store);
    return acknowledge(store, entries, error);
}

/* Waits for one write, and takes those behind it too. NULL at the end. */
static GPtrArray *gather(KvStore *store)
{
    Write *write = g_async_queue_pop(store->writes);
    if (!write->request)
        return NULL;
    GPtrArray *group = g_ptr_array_new();
    size_t bytes = 0;
    do {
        g_ptr_array_add(group, write);
        bytes += write->request->length;
        write = bytes < LARGEST_GROUP ? g_async_queue_try_pop(store->writes) : NULL;
    } while (write);
    return group;
}

static void *run_committer(void *context)
{
    KvStore *store = context;
    g_auto(WalWriter) writer = wal_writer_new(store->wal, 1);
    for (GPtrArray *group; (group = gather(store)); g_ptr_array_unref(group)) {
        const int64_t started = g_get_monotonic_time();
        KvWaits shared = {0};
        GError *error = NULL;
        const bool ok = !store->error && commit(store, &writer, group, &shared, &error);
        if (error)
            kv_store_break(store, error);
        for (guint i = 0; i < group->len; i++) {
            Write *write = group->pdata[i];
            shared.queue = write->request->waits.queue + started - write->queued_at;
            write->request->waits = shared;
            write->is_committed = ok;
            sem_post(&write->done);
        }
    }
    return NULL;
}

bool kv_perform(KvTarget *target, KvRequest *request, GError **error)
{
    KvStore *store = (KvStore *)target;
    if (request->value) {
        Write write = {request, g_get_monotonic_time()};
        sem_init(&write.done, false, 0);
        g_async_queue_push(store->writes, &write);
        wakeup_await(&write.done);
        return write.is_committed || kv_store_check(store, error);
    }
    g_autofree KvEntry *entry = NULL;
    GError *failure = NULL;
    if (!kv_get(store, request->key, &entry, &request->waits, &failure))
        kv_store_break(store, failure);
    return kv_store_check(store, error);
}

void kv_committer_start(KvStore *store)
{
    store->committer = g_thread_new("committer", run_committer, store);
}

void kv_committer_stop(KvStore *store)
{
    Write last = {0};
    g_async_queue_push(store->writes, &last);
    g_thread_join(store->committer);
}
