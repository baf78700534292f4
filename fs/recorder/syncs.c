/* FUSE gives every sync as an fsync of a whole file. This works out what was really asked for: the
 * end of an O_DSYNC write, a range, or the file. */
#include <sys/syscall.h>

#include "fs/process/blocked_call.h"
#include "fs/recorder/private.h"
#include "fs/recorder/sync_range.h"

/* The kernel follows an O_DSYNC write, which may come in pieces, with an fsync that has no range.
 */
typedef struct {
    Op sync;
    bool is_recorded; /* without that fsync, which an asynchronous write does not get */
} SyncedWrite;

typedef struct {
    Op op;
    Reply *reply;
    dev_t device;
    bool is_by_ring, may_repeat;
} WaitingSync;

static SyncedWrite *synced_write_of(const Recorder *recorder, uint32_t thread)
{
    return g_hash_table_lookup(recorder->synced_writes, GUINT_TO_POINTER(thread));
}

static bool continues(const SyncedWrite *pending, const Op *write)
{
    return pending && !pending->is_recorded && write->kind == OP_WRITE &&
           pending->sync.ino == write->ino && op_range(&pending->sync).to == write->offset;
}

/* A direct O_DSYNC write is durable once it is answered, so nothing may come before its sync. */
void syncs_end_direct_write(Recorder *recorder)
{
    SyncedWrite *pending =
        recorder->unsynced_direct ? synced_write_of(recorder, recorder->unsynced_direct) : NULL;
    recorder->unsynced_direct = 0;
    if (!pending)
        return;
    pending->is_recorded = true;
    recorder_append(recorder, &pending->sync, BY_WRITEBACK);
}

int syncs_record(Recorder *recorder, Op *op, Origin origin)
{
    if (recorder->unsynced_direct && (op->pid != recorder->unsynced_direct ||
                                      !continues(synced_write_of(recorder, op->pid), op)))
        syncs_end_direct_write(recorder);
    return recorder_append(recorder, op, origin);
}

static void expect_sync(Recorder *recorder, const Op *write)
{
    SyncedWrite *pending = synced_write_of(recorder, write->pid);
    if (continues(pending, write)) {
        pending->sync.length += write->length;
        return;
    }
    const SyncedWrite first = {.sync = {.kind = OP_DSYNC,
                                        .pid = write->pid,
                                        .ino = write->ino,
                                        .offset = write->offset,
                                        .length = write->length}};
    g_hash_table_insert(recorder->synced_writes, GUINT_TO_POINTER(write->pid),
                        g_memdup2(&first, sizeof first));
}

/* The kernel sends a file's dirty pages only after its truncate, but while that call still waits.
 */
static WriteKind mapped_kind(const Recorder *recorder, const Op *write)
{
    if (recorder->last_truncate.ino != write->ino)
        return WRITE_MAPPED;
    g_auto(Fd) file = blocked_call_open(recorder->last_truncate.pid);
    BlockedCall call;
    return blocked_call_read(file, &call) &&
                   (call.number == SYS_ftruncate || call.number == SYS_truncate)
               ? WRITE_HELD_BACK
               : WRITE_MAPPED;
}

int syncs_on_change(Backend *backend, Op *op, Origin origin)
{
    Recorder *recorder = (Recorder *)backend;
    if (origin == BY_WRITEBACK) {
        op->mode = mapped_kind(recorder, op);
        mappings_note_writeback(recorder->mappings, op->ino);
        recorder_add_gap(
            recorder, GAP_PARTIAL,
            "stores through mmap were recorded before each next operation, so no cut lies "
            "between two stores");
    }
    const int refusal = syncs_record(recorder, op, origin);
    recorder->last_truncate = op->kind == OP_TRUNCATE && !refusal ? *op : (Op){0};
    if (!refusal && (origin == BY_SYNCED_CALL || origin == BY_SYNCED_DIRECT_CALL))
        expect_sync(recorder, op);
    if (!refusal && origin == BY_SYNCED_DIRECT_CALL)
        recorder->unsynced_direct = op->pid;
    return refusal;
}

static SyncExtent inspect_ring(Recorder *recorder, const WaitingSync *sync)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder->rings_mutex);
    return sync_extent_of_ring(sync->op.pid, sync->device, sync->op.ino, recorder->ring_positions);
}

void syncs_inspect(void *waiting_sync, void *context)
{
    Recorder *recorder = context;
    g_autofree WaitingSync *sync = waiting_sync;
    Op *op = &sync->op;
    const SyncExtent extent = sync->is_by_ring
                                  ? inspect_ring(recorder, sync)
                                  : sync_extent_of_call(op->pid, sync->device, op->ino);
    const bool repeats =
        sync->may_repeat && (extent.scope == SYNC_IS_PART_OF_WRITE ||
                             (sync->is_by_ring && extent.scope == SYNC_IS_UNKNOWN));
    LOCK(recorder);
    if (extent.scope == SYNC_IS_RANGE) {
        op->kind = OP_MSYNC;
        op->offset = extent.range.from;
        op->length = extent.range.to - extent.range.from;
    } else if (extent.scope == SYNC_IS_UNKNOWN && !repeats) {
        recorder_add_gap(
            recorder, GAP_PARTIAL,
            "a process did not let us see whether it synced a file or a range of it, so that "
            "counts as a sync of the file");
    }
    reply_send(sync->reply, repeats ? 0 : syncs_record(recorder, op, BY_CALL));
}

void syncs_on_sync(Backend *backend, Op op, Reply *reply)
{
    Recorder *recorder = (Recorder *)backend;
    recorder_name_actor(recorder, op.pid, time_now());
    WaitingSync sync = {
        .op = op,
        .reply = reply,
        .device = recorder_volume_at(recorder, recorder_volume_index(recorder, op.ino))->device,
        .is_by_ring = is_ring_worker(actors_name(recorder->actors, op.pid))};
    /* If the write was asynchronous, this sync is another one. */
    if (recorder->unsynced_direct == op.pid)
        syncs_end_direct_write(recorder);
    g_autofree SyncedWrite *pending = NULL;
    g_hash_table_steal_extended(recorder->synced_writes, GUINT_TO_POINTER(op.pid), NULL,
                                (gpointer *)&pending);
    const bool follows_write = pending && pending->sync.ino == op.ino;
    sync.may_repeat = follows_write && pending->is_recorded;
    if (follows_write && !pending->is_recorded) {
        pending->sync.mode = op.kind == OP_FSYNC;
        reply_send(reply, syncs_record(recorder, &pending->sync, BY_CALL));
    } else if (sync.may_repeat || sync.is_by_ring ||
               (op.kind == OP_FDATASYNC &&
                mappings_may_msync(recorder->mappings, op.pid, op.ino))) {
        g_thread_pool_push(recorder->inspector, g_memdup2(&sync, sizeof sync), NULL);
    } else {
        reply_send(reply, syncs_record(recorder, &op, BY_CALL));
    }
}
