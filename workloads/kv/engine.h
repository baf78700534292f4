/* The inside of the store.
 *
 * One thread commits: it logs the waiting writes, syncs the WAL once, appends them to their ranges
 * and acknowledges them. Another does the upkeep: checkpoints, splits and merges. Clients read for
 * themselves.
 *
 * The control file names the range files, says how much of each is durable, and where in the WAL to
 * go on from. Nothing that it names is changed or removed until another has durably replaced it, so
 * a split or a merge happens, for recovery, at the next checkpoint or not at all. */
#pragma once

#include "workloads/kv/range.h"
#include "workloads/kv/store.h"

#define CONTROL_NAME "kv.control"
#define CONTROL_DRAFT_NAME CONTROL_NAME ".new"
#define WAL_DIRECTORY_NAME "pg_wal"
#define ACK_PREFIX "put " /* then the key and its entry's LSN */

typedef struct {
    KvTarget target;
    KvStoreOptions options;
    char *path;
    Fd directory, wal_directory, acks;
    WalOptions wal_options;
    Wal *wal;
    _Atomic(GError *) error; /* the first: after a failed write or sync nothing can be trusted */

    GMutex ranges_lock; /* the upkeep alone changes them, and reads them without it */
    GPtrArray *ranges;
    uint64_t last_range_number;

    GThread *committer, *upkeep;
    GAsyncQueue *writes, *chores;
    _Atomic Lsn applied; /* the records before it are in the range files */
    _Atomic Lsn checkpoint_due_at;
    atomic_bool may_rewrite, is_closing;
    KvStoreFigures figures; /* the upkeep's */
} KvStore;

KvStore *kv_store_new(const char *path);
void kv_store_free(KvStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KvStore, kv_store_free)

/* Takes over `error`. */
void kv_store_break(KvStore *store, GError *error);
bool kv_store_check(const KvStore *store, GError **error);

/* control.c */

/* Opens and locks the directory, which must hold a store or nothing. */
bool kv_control_claim(KvStore *store, bool *has_store, GError **error);
/* Opens the ranges, and sets the WAL's options and `applied`. */
bool kv_control_read(KvStore *store, GError **error);
/* The ranges' names and synced lengths must be durable. A crash during the call leaves the old
 * control file or the new one; after it, the new one. */
bool kv_control_write(const KvStore *store, Lsn redo, GError **error);

/* recover.c */

/* Reads the control file and replays the WAL. It syncs nothing, and a crash leaves what it found.
 */
bool kv_recover(KvStore *store, GError **error);

/* commit.c */

bool kv_perform(KvTarget *target, KvRequest *request, GError **error);
/* Sets *entry to NULL if the key is absent. */
bool kv_get(KvStore *store, Key key, KvEntry **entry, KvWaits *waits, GError **error);
bool kv_apply(KvStore *store, const KvEntry *entry, KvWaits *waits, GError **error);
void kv_committer_start(KvStore *store);
void kv_committer_stop(KvStore *store);

/* upkeep.c */

/* Makes the ranges durable as they are, then removes the files of earlier ones. */
bool kv_save_ranges(KvStore *store, GError **error);
void kv_clean_wal(KvStore *store, Lsn redo);
bool kv_checkpoint_if_due(KvStore *store, GError **error);
void kv_upkeep_start(KvStore *store);
void kv_upkeep_wake(KvStore *store);
void kv_upkeep_stop(KvStore *store);

/* rewrite.c */

/* Whether it is too large, or mostly overwritten entries. */
bool kv_is_overgrown(const KvStore *store, const KvRange *range);
/* One pass of splits, merges and compactions, none of them durable yet. */
bool kv_rewrite_ranges(KvStore *store, bool *has_changed, GError **error);
