#include <fcntl.h>

#include "crashgen/check/wal_log.h"
#include "workloads/kv/engine.h"

typedef struct {
    KvStore *store;
    WalName open_name;
    Fd segment;
    GError *error;
} Replay;

/* A missing or short segment ends the log. One that cannot be read must not be taken for that. */
static bool read_segment(void *context, const char *name, uint64_t offset, void *bytes,
                         size_t length)
{
    Replay *replay = context;
    if (replay->error)
        return false;
    if (strcmp(name, replay->open_name.text) != 0) {
        g_autofree char *path = g_build_filename(WAL_DIRECTORY_NAME, name, NULL);
        fd_close(&replay->segment);
        replay->segment = openat(replay->store->directory, path, O_RDONLY | O_CLOEXEC);
        g_strlcpy(replay->open_name.text, name, sizeof replay->open_name.text);
    }
    const ssize_t count =
        replay->segment < 0 ? -1 : pread(replay->segment, bytes, length, (off_t)offset);
    if (count < 0 && errno != ENOENT)
        return fail_errno(&replay->error, "cannot read segment %s", name);
    return count == (ssize_t)length;
}

/* A range may have the entry already. Since the later ones follow again too, that does no harm. */
static void replay_record(void *context, Lsn end, const void *payload, size_t length)
{
    Replay *replay = context;
    if (length < sizeof(KvEntry) || length != kv_entry_size(payload))
        error_set(&replay->error, 0, "the WAL holds a record that is not the store's");
    else
        kv_apply(replay->store, payload, NULL, &replay->error);
}

bool kv_recover(KvStore *store, GError **error)
{
    if (!kv_control_read(store, error))
        return false;
    Replay replay = {store, .segment = -1};
    store->applied = wal_recover(store->wal_options.segment_size, store->wal_options.salt,
                                 store->applied, read_segment, replay_record, &replay);
    fd_close(&replay.segment);
    if (replay.error)
        g_propagate_error(error, replay.error);
    return !replay.error;
}
