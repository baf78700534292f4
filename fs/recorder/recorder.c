#include "fs/recorder/recorder.h"

#include "fs/process/actors.h"
#include "fs/recorder/sync_range.h"
#include "fs/stacks/stacks.h"

struct Recorder {
    Backend backend;
    Actors *actors;
    Stacks *stacks;            /* NULL unless they are noted */
    Injector *injector;        /* NULL without faults */
    GHashTable *synced_writes; /* by thread: the sync of an O_DSYNC write, which is still to come */
    GHashTable *mapped;        /* inodes that have been written through mmap */
    GHashTable *refusals;      /* those that were said aloud */
    Fd real;                   /* whose free space is shown */
    int64_t growth;            /* of the tree since then, in bytes on the disk */
    GThreadPool *inspector;    /* of WaitingSync */
};

typedef struct {
    Op op;
    Reply *reply;
} WaitingSync;

/* Any other operation that fails leaves no mark. */
static void record_failed_sync(Backend *backend, Op sync, int cause)
{
    sync.length = op_syncs_range(&sync) ? sync.length : MAX_FILE_SIZE;
    sync.mode = op_syncs_all(&sync) ? sync.kind : sync.mode;
    sync.kind = OP_FAILED_SYNC;
    sync.error = (uint32_t)cause;
    writer_commit(backend->writer, &backend->tree, &sync);
}

/* The room that the inodes which the operation bears on would take in the real directory. */
static int64_t room_taken(const Tree *tree, Ino subject, Ino replaced)
{
    const Inode *inodes[] = {subject > INO_ACKS ? tree_inode(tree, subject) : NULL,
                             tree_inode(tree, replaced)};
    uint64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(inodes); i++)
        bytes += inodes[i] && inodes[i]->name_count ? inodes[i]->allocated : 0;
    return (int64_t)bytes;
}

static int commit_and_measure(Recorder *recorder, const Op *op)
{
    Backend *backend = &recorder->backend;
    const Ino replaced =
        op->new_name ? tree_lookup(&backend->tree, op->new_dir, op->new_name) : INO_NONE;
    const int64_t before = room_taken(&backend->tree, op->ino, replaced);
    const int refusal = writer_commit(backend->writer, &backend->tree, op);
    recorder->growth += room_taken(&backend->tree, op->ino, replaced) - before;
    return refusal;
}

static int record(Recorder *recorder, Op op, Origin origin)
{
    Backend *backend = &recorder->backend;
    op.time = time_now();
    if (recorder->stacks && op.pid && origin != BY_WRITEBACK)
        op.site = stacks_capture(recorder->stacks, op.pid);
    const char *new_name = op.pid ? actors_new_name(recorder->actors, op.pid, op.time) : NULL;
    const int refusal = new_name ? writer_name_actor(backend->writer, op.pid, new_name) : 0;
    if (refusal)
        return refusal;
    const int injected =
        recorder->injector ? injector_meet(recorder->injector, &backend->tree, &op) : 0;
    if (injected && op_is_sync(&op))
        record_failed_sync(backend, op, injected);
    return injected ?: commit_and_measure(recorder, &op);
}

/* The kernel follows such a write, which may come in pieces, with an fsync that has no range. */
static void expect_sync(Recorder *recorder, const Op *write)
{
    gpointer thread = GUINT_TO_POINTER(write->pid);
    Op *sync = g_hash_table_lookup(recorder->synced_writes, thread);
    if (sync && sync->ino == write->ino && op_range(sync).to == write->offset) {
        sync->length += write->length;
        return;
    }
    const Op first = {.kind = OP_DSYNC,
                      .pid = write->pid,
                      .ino = write->ino,
                      .offset = write->offset,
                      .length = write->length};
    g_hash_table_insert(recorder->synced_writes, thread, g_memdup2(&first, sizeof first));
}

static int on_change(Backend *backend, Op op, Origin origin)
{
    Recorder *recorder = (Recorder *)backend;
    const int refusal = record(recorder, op, origin);
    if (!refusal && origin == BY_WRITEBACK)
        g_hash_table_add(recorder->mapped, GUINT_TO_POINTER(op.ino));
    if (!refusal && origin == BY_SYNCED_CALL)
        expect_sync(recorder, &op);
    return refusal;
}

/* On a thread of its own: the caller's memory map may be locked by a thread that waits for us. */
static void inspect_sync(void *waiting_sync, void *recorder)
{
    g_autofree WaitingSync *sync = waiting_sync;
    const Range range = msync_range_of(sync->op.pid, sync->op.ino);
    if (!range_is_empty(range)) {
        sync->op.kind = OP_MSYNC;
        sync->op.offset = range.from;
        sync->op.length = range.to - range.from;
    }
    reply_send(sync->reply, recorder_commit(recorder, sync->op));
}

static void on_sync(Backend *backend, Op op, Reply *reply)
{
    Recorder *recorder = (Recorder *)backend;
    g_autofree Op *expected = NULL;
    g_hash_table_steal_extended(recorder->synced_writes, GUINT_TO_POINTER(op.pid), NULL,
                                (gpointer *)&expected);
    if (expected && expected->ino == op.ino) {
        expected->mode = op.kind == OP_FSYNC;
        reply_send(reply, record(recorder, *expected, BY_CALL));
    } else if (op.kind == OP_FDATASYNC &&
               g_hash_table_contains(recorder->mapped, GUINT_TO_POINTER(op.ino))) {
        const WaitingSync sync = {.op = op, .reply = reply};
        g_thread_pool_push(recorder->inspector, g_memdup2(&sync, sizeof sync), NULL);
    } else {
        reply_send(reply, record(recorder, op, BY_CALL));
    }
}

static void grant(void *reply)
{
    reply_send(reply, 0);
}

/* The kernel holds locks during a rename or a sync, but none during an open. So this is the one
 * place where a thread can be held while the others go on. */
static void on_open(Backend *backend, uint32_t pid, Reply *reply)
{
    Injector *injector = ((Recorder *)backend)->injector;
    if (!injector || !injector_hold(injector, pid, grant, reply))
        grant(reply);
}

static void on_refused(Backend *backend, uint32_t pid, const char *what)
{
    if (g_hash_table_add(((Recorder *)backend)->refusals, (void *)what))
        note("refused to pid %u: %s", pid, what);
}

/* What the directory will have left once the workload's writes are in it. */
static int measure_room(Backend *backend, struct statvfs *room)
{
    const Recorder *recorder = (Recorder *)backend;
    if (fstatvfs(recorder->real, room) != 0)
        return errno;
    const int64_t taken = recorder->growth / (int64_t)MAX(room->f_frsize, 1);
    room->f_bfree = (fsblkcnt_t)CLAMP((int64_t)room->f_bfree - taken, 0, (int64_t)room->f_blocks);
    room->f_bavail = (fsblkcnt_t)CLAMP((int64_t)room->f_bavail - taken, 0, (int64_t)room->f_blocks);
    return 0;
}

void recorder_measure_against(Recorder *recorder, Fd real)
{
    recorder->real = real;
    recorder->growth = 0;
}

void recorder_stop_holding(Recorder *recorder)
{
    if (recorder->injector)
        injector_stop_holding(recorder->injector);
}

void recorder_drain(Recorder *recorder)
{
    g_clear_pointer(&recorder->injector, injector_free);
    if (recorder->inspector)
        g_thread_pool_free(g_steal_pointer(&recorder->inspector), false, true);
}

static void recorder_free(Backend *backend)
{
    Recorder *recorder = (Recorder *)backend;
    recorder_drain(recorder);
    g_hash_table_unref(recorder->synced_writes);
    g_hash_table_unref(recorder->mapped);
    g_hash_table_unref(recorder->refusals);
    actors_free(recorder->actors);
    g_clear_pointer(&recorder->stacks, stacks_free);
}

Recorder *recorder_new(Fd storage, const RecorderOptions *options)
{
    static const BackendMethods methods = {.change = on_change,
                                           .sync = on_sync,
                                           .open = on_open,
                                           .refused = on_refused,
                                           .measure_room = measure_room,
                                           .free = recorder_free};
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){
        .real = storage,
        .actors = actors_new(),
        .stacks = options->notes_stacks ? stacks_new() : NULL,
        .injector = options->faults ? injector_new(options->faults) : NULL,
        .synced_writes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .mapped = g_hash_table_new(NULL, NULL),
        .refusals = g_hash_table_new(g_str_hash, g_str_equal),
        .inspector = g_thread_pool_new(inspect_sync, recorder, -1, false, NULL),
    };
    backend_init(&recorder->backend, &methods, storage);
    recorder->backend.wants_file_opens = options->faults != NULL;
    return recorder;
}

Backend *recorder_backend(Recorder *recorder)
{
    return &recorder->backend;
}

Injector *recorder_injector(const Recorder *recorder)
{
    return recorder->injector;
}

int recorder_commit(Recorder *recorder, Op op)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder->backend.mutex);
    return record(recorder, op, BY_CALL);
}

void recorder_restart(Recorder *recorder)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder->backend.mutex);
    g_hash_table_remove_all(recorder->synced_writes);
    g_hash_table_remove_all(recorder->mapped);
    recorder->growth = 0;
    actors_free(recorder->actors);
    recorder->actors = actors_new();
}

void recorder_finish(Recorder *recorder)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder->backend.mutex);
    for (uint32_t site = 1; recorder->stacks && site <= stacks_count(recorder->stacks); site++) {
        g_autofree char *stack = stacks_describe(recorder->stacks, site);
        writer_name_site(recorder->backend.writer, site, stack);
    }
    writer_finish(recorder->backend.writer);
}
