/* A range: the keys from `first` to `last`, in a file that only grows, with an index in memory.
 *
 * The file is a run of entries, in the machine's byte order, and a key's last entry counts. The
 * same entries are the WAL's records. */
#pragma once

#include "workloads/kv/target.h"
#include "workloads/wal/wal.h"

#define RANGE_FILE_PREFIX "range-"

typedef struct {
    uint64_t checksum; /* of all that follows */
    Key key;
    Lsn lsn; /* where its WAL record begins, which tells a key's versions apart */
    uint64_t length;
    uint8_t value[];
} KvEntry;

static inline size_t kv_entry_size(const KvEntry *entry)
{
    return sizeof *entry + entry->length;
}

KvEntry *kv_entry_new(Key key, Lsn lsn, const uint8_t *value, size_t length);

/* Where a key's entry is. */
typedef struct {
    Key key;
    uint64_t offset, size;
} KvSlot;

typedef struct {
    Key first, last;
    uint64_t number;
    char *name;
    Fd fd;

    GMutex latch;
    _Atomic(const char *) holder;
    GTree *index;     /* of KvSlot, under the latch; a hash table would hold that while it grew */
    bool is_replaced; /* under the latch: the keys are in other ranges now */

    /* Only one thread adds at a time. */
    GByteArray *unwritten;
    _Atomic uint64_t length;     /* of the entries in the file */
    _Atomic uint64_t live_bytes; /* of those that count: the range's size */
    _Atomic uint64_t keys;
    uint64_t written_behind;
    uint64_t synced; /* the checkpoint's */
} KvRange;

/* Indexes the first `length` bytes of the file, which is created if that is 0. What a crash left
 * beyond them is overwritten in time. */
KvRange *kv_range_open(Fd directory, uint64_t number, Key first, Key last, uint64_t length,
                       GError **error);
void kv_range_unref(KvRange *range);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KvRange, kv_range_unref)

/* An array of ranges in key order, which holds a reference to each. */
GPtrArray *kv_ranges_new(void);
KvRange *kv_ranges_find(const GPtrArray *ranges, Key key);

/* `holder` is such as "a split". `waits` may be NULL. */
void kv_range_latch(KvRange *range, const char *holder, KvWaits *waits);
void kv_range_unlatch(KvRange *range);

/* These need the latch, once other threads know the range. */

/* Its size is 0 if the key is absent. */
KvSlot kv_range_find(const KvRange *range, Key key);
void kv_range_add(KvRange *range, const KvEntry *entry);
/* Passes what was added on to the file. */
bool kv_range_write(KvRange *range, GError **error);

/* These do not. */

KvEntry *kv_range_read(const KvRange *range, KvSlot slot, GError **error);
/* Sends what has piled up on its way to the disk, so that no sync has so much to write that the
 * WAL's must queue behind it. It promises nothing. */
void kv_range_write_behind(KvRange *range);

typedef bool KvEntryVisitor(void *context, const KvEntry *entry, uint64_t offset, GError **error);
bool kv_range_scan(const KvRange *range, uint64_t from, uint64_t to, KvEntryVisitor *visit,
                   void *context, GError **error);
