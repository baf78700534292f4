#include "workloads/kv/range.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/hash.h"

enum { WRITE_BEHIND = 128 << 10, SCAN_BUFFER = 64 << 10 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static uint64_t checksum_of(const KvEntry *entry)
{
    return (uint64_t)hash_bytes(&entry->key, kv_entry_size(entry) - offsetof(KvEntry, key));
}

KvEntry *kv_entry_new(Key key, Lsn lsn, const uint8_t *value, size_t length)
{
    KvEntry *entry = g_malloc(sizeof *entry + length);
    *entry = (KvEntry){.key = key, .lsn = lsn, .length = length};
    memcpy(entry->value, value, length);
    entry->checksum = checksum_of(entry);
    return entry;
}

static bool fail_damaged(const KvRange *range, uint64_t offset, GError **error)
{
    return fail(error, "%s is damaged or cut short at byte %" PRIu64, range->name, offset);
}

static int compare_slots(const void *a, const void *b, void *unused)
{
    return COMPARE(((const KvSlot *)a)->key, ((const KvSlot *)b)->key);
}

static void index_entry(KvRange *range, const KvEntry *entry, uint64_t offset)
{
    const KvSlot fresh = {entry->key, offset, kv_entry_size(entry)};
    KvSlot *slot = g_tree_lookup(range->index, &fresh);
    range->live_bytes += fresh.size - (slot ? slot->size : 0);
    if (slot) {
        *slot = fresh;
        return;
    }
    slot = g_memdup2(&fresh, sizeof fresh);
    g_tree_insert(range->index, slot, slot);
    range->keys++;
}

static bool index_stored(void *context, const KvEntry *entry, uint64_t offset, GError **error)
{
    KvRange *range = context;
    if (entry->key < range->first || entry->key > range->last)
        return fail(error, "%s holds key %" PRId64 ", which is outside it", range->name,
                    entry->key);
    index_entry(range, entry, offset);
    return true;
}

KvRange *kv_range_open(Fd directory, uint64_t number, Key first, Key last, uint64_t length,
                       GError **error)
{
    g_autoptr(KvRange) range = g_atomic_rc_box_new(KvRange);
    *range = (KvRange){.first = first,
                       .last = last,
                       .number = number,
                       .name = g_strdup_printf(RANGE_FILE_PREFIX "%06" PRIu64, number),
                       .index = g_tree_new_full(compare_slots, NULL, g_free, NULL),
                       .length = length,
                       .written_behind = length,
                       .synced = length};
    g_mutex_init(&range->latch);
    range->fd = openat(directory, range->name, O_RDWR | O_CLOEXEC | (length ? 0 : O_CREAT),
                       S_IRUSR | S_IWUSR);
    const bool ok = range->fd < 0 ? fail_errno(error, "cannot open %s", range->name)
                                  : kv_range_scan(range, 0, length, index_stored, range, error);
    return ok ? g_steal_pointer(&range) : NULL;
}

static void range_clear(void *pointer)
{
    KvRange *range = pointer;
    fd_close(&range->fd);
    g_mutex_clear(&range->latch);
    g_tree_unref(range->index);
    g_clear_pointer(&range->unwritten, g_byte_array_unref);
    g_free(range->name);
}

void kv_range_unref(KvRange *range)
{
    g_atomic_rc_box_release_full(range, range_clear);
}

GPtrArray *kv_ranges_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)kv_range_unref);
}

static int compare_key_to_range(const void *key, const void *element)
{
    const KvRange *range = *(KvRange *const *)element;
    return (*(const Key *)key > range->last) - (*(const Key *)key < range->first);
}

KvRange *kv_ranges_find(const GPtrArray *ranges, Key key)
{
    KvRange **found =
        bsearch(&key, ranges->pdata, ranges->len, sizeof *found, compare_key_to_range);
    g_assert(found);
    return *found;
}

void kv_range_latch(KvRange *range, const char *holder, KvWaits *waits)
{
    if (!g_mutex_trylock(&range->latch)) {
        const int64_t started = g_get_monotonic_time();
        const char *in_the_way = range->holder;
        g_mutex_lock(&range->latch);
        const GTimeSpan waited = g_get_monotonic_time() - started;
        if (waits && waited >= waits->latch) /* of several waits, name the one that mattered */
            waits->latch_holder = in_the_way ?: range->holder;
        if (waits)
            waits->latch += waited;
    }
    range->holder = holder;
}

void kv_range_unlatch(KvRange *range)
{
    g_mutex_unlock(&range->latch);
}

KvSlot kv_range_find(const KvRange *range, Key key)
{
    const KvSlot absent = {.key = key};
    const KvSlot *slot = g_tree_lookup(range->index, &absent);
    return slot ? *slot : absent;
}

void kv_range_add(KvRange *range, const KvEntry *entry)
{
    if (!range->unwritten)
        range->unwritten = g_byte_array_new();
    index_entry(range, entry, range->length + range->unwritten->len);
    g_byte_array_append(range->unwritten, (const guint8 *)entry, (guint)kv_entry_size(entry));
}

bool kv_range_write(KvRange *range, GError **error)
{
    g_autoptr(GByteArray) bytes = g_steal_pointer(&range->unwritten);
    if (!bytes)
        return true;
    if (!file_write_at(range->fd, bytes->data, bytes->len, range->length))
        return fail_errno(error, "cannot write %s", range->name);
    range->length += bytes->len;
    return true;
}

KvEntry *kv_range_read(const KvRange *range, KvSlot slot, GError **error)
{
    g_autofree KvEntry *entry = g_malloc(slot.size);
    const ssize_t count = pread(range->fd, entry, slot.size, (off_t)slot.offset);
    if (count < 0)
        error_set(error, errno, "cannot read %s", range->name);
    else if ((size_t)count != slot.size || kv_entry_size(entry) != slot.size ||
             entry->key != slot.key || entry->checksum != checksum_of(entry))
        fail_damaged(range, slot.offset, error);
    else
        return g_steal_pointer(&entry);
    return NULL;
}

void kv_range_write_behind(KvRange *range)
{
    const uint64_t from = range->written_behind, to = range->length / WRITE_BEHIND * WRITE_BEHIND;
    if (to <= from)
        return;
    /* If the writing fails, the next fdatasync says so. */
    sync_file_range(range->fd, (off_t)from, (off_t)(to - from), SYNC_FILE_RANGE_WRITE);
    range->written_behind = to;
}

static KvEntry *read_next_entry(FILE *file, uint64_t room)
{
    KvEntry header;
    if (fread(&header, sizeof header, 1, file) != 1 || header.length > KV_MAX_VALUE ||
        kv_entry_size(&header) > room)
        return NULL;
    g_autofree KvEntry *entry = g_malloc(kv_entry_size(&header));
    *entry = header;
    const bool is_whole = fread(entry->value, 1, entry->length, file) == entry->length &&
                          entry->checksum == checksum_of(entry);
    return is_whole ? g_steal_pointer(&entry) : NULL;
}

bool kv_range_scan(const KvRange *range, uint64_t from, uint64_t to, KvEntryVisitor *visit,
                   void *context, GError **error)
{
    if (from == to)
        return true;
    g_autofree char *buffer = g_malloc(SCAN_BUFFER);
    /* Only a scan uses the file's position, and there is one at a time. */
    g_autoptr(FILE) file = fdopen(fcntl(range->fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!file || setvbuf(file, buffer, _IOFBF, SCAN_BUFFER) != 0 ||
        fseeko(file, (off_t)from, SEEK_SET) != 0)
        return fail_errno(error, "cannot read %s", range->name);
    for (uint64_t at = from; at < to;) {
        g_autofree KvEntry *entry = read_next_entry(file, to - at);
        if (!entry)
            return ferror(file) ? fail_errno(error, "cannot read %s", range->name)
                                : fail_damaged(range, at, error);
        if (!visit(context, entry, at, error))
            return false;
        at += kv_entry_size(entry);
    }
    return true;
}
