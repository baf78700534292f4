#include "fs/recorder/recorder.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "fs/recorder/private.h"
#include "util/array.h"

void recorder_add_gap(Recorder *recorder, GapKind kind, const char *sentence)
{
    if (g_hash_table_contains(recorder->gaps, sentence))
        return;
    g_hash_table_insert(recorder->gaps, g_strdup(sentence), GUINT_TO_POINTER(kind));
    writer_note_gap(recorder->backend.writer, kind, sentence);
}

guint recorder_volume_index(const Recorder *recorder, Ino ino)
{
    const Inode *inode =
        recorder->volumes->len > 1 ? tree_inode(&recorder->backend.tree, ino) : NULL;
    for (guint i = 1; inode && i < recorder->volumes->len; i++)
        if (g_array_index(recorder->volumes, Mounted, i).root == inode->volume)
            return i;
    return 0;
}

const Mounted *recorder_volume_at(const Recorder *recorder, guint index)
{
    g_assert(index < recorder->volumes->len);
    return &g_array_index(recorder->volumes, Mounted, index);
}

/* Any other operation that fails leaves no mark. */
static void record_failed_sync(Backend *backend, Op sync, int cause)
{
    sync.length = op_syncs_range(&sync) ? sync.length : MAX_FILE_SIZE;
    sync.mode = op_syncs_all(&sync) ? sync.kind : sync.mode;
    sync.kind = OP_FAILED_SYNC;
    sync.error = (uint32_t)cause;
    writer_commit(backend->writer, &backend->tree, &sync);
}

/* The room that the inodes which an operation bears on would take in the real directory. */
static int64_t room_taken(const Tree *tree, Ino subject, Ino replaced)
{
    const Inode *inodes[] = {subject > INO_ACKS ? tree_inode(tree, subject) : NULL,
                             tree_inode(tree, replaced)};
    uint64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(inodes); i++)
        bytes += inodes[i] && inodes[i]->name_count ? inodes[i]->allocated : 0;
    return (int64_t)bytes;
}

static int commit_and_measure(Recorder *recorder, guint volume, const Op *op)
{
    Backend *backend = &recorder->backend;
    const Ino replaced =
        op->new_name ? tree_lookup(&backend->tree, op->new_dir, op->new_name) : INO_NONE;
    const int64_t before = room_taken(&backend->tree, op->ino, replaced);
    const int refusal = writer_commit(backend->writer, &backend->tree, op);
    recorder->growth[volume] += room_taken(&backend->tree, op->ino, replaced) - before;
    if (!refusal && recorder->holds)
        backend->wants_next_walk = holds_observe(recorder->holds, op);
    return refusal;
}

int recorder_name_actor(Recorder *recorder, uint32_t pid, int64_t now)
{
    const char *new_name = pid ? actors_new_name(recorder->actors, pid, now) : NULL;
    return new_name ? writer_name_actor(recorder->backend.writer, pid, new_name) : 0;
}

int recorder_append(Recorder *recorder, Op *op, Origin origin)
{
    Backend *backend = &recorder->backend;
    const guint volume = recorder_volume_index(recorder, op_makes_inode(op) ? op->dir : op->ino);
    op->time = time_now();
    if (recorder->stacks && op->pid && origin != BY_WRITEBACK)
        op->site = stacks_capture(recorder->stacks, op->pid);
    const int refusal = recorder_name_actor(recorder, op->pid, op->time);
    if (refusal)
        return refusal;
    const int injected = recorder->injector
                             ? injector_meet(recorder->injector, &backend->tree,
                                             recorder_volume_at(recorder, volume), op)
                             : 0;
    if (injected && op_is_sync(op))
        record_failed_sync(backend, *op, injected);
    return injected ?: commit_and_measure(recorder, volume, op);
}

static void grant(void *reply)
{
    reply_send(reply, 0);
}

/* The kernel holds locks during a rename or a sync, but none during an open. So a stall holds that.
 */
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
static int measure_room(Backend *backend, Ino volume, struct statvfs *room)
{
    const Recorder *recorder = (Recorder *)backend;
    const guint index = recorder_volume_index(recorder, volume);
    if (fstatvfs(recorder_volume_at(recorder, index)->real, room) != 0)
        return errno;
    const int64_t taken = recorder->growth[index] / (int64_t)MAX(room->f_frsize, 1);
    room->f_bfree = (fsblkcnt_t)CLAMP((int64_t)room->f_bfree - taken, 0, (int64_t)room->f_blocks);
    room->f_bavail = (fsblkcnt_t)CLAMP((int64_t)room->f_bavail - taken, 0, (int64_t)room->f_blocks);
    return 0;
}

static void recorder_free(Backend *backend)
{
    Recorder *recorder = (Recorder *)backend;
    recorder_release_mounts(recorder);
    recorder_drain(recorder);
    gate_free(recorder->gate);
    mappings_free(recorder->mappings);
    g_array_unref(recorder->volumes);
    g_hash_table_unref(recorder->synced_writes);
    g_hash_table_unref(recorder->gaps);
    g_hash_table_unref(recorder->refusals);
    g_hash_table_unref(recorder->ring_positions);
    g_mutex_clear(&recorder->rings_mutex);
    actors_free(recorder->actors);
    g_clear_pointer(&recorder->stacks, stacks_free);
}

static void on_canary_sync(void *recorder, Ino volume)
{
    syncs_record(recorder, &(Op){.kind = OP_SYNCFS, .ino = volume}, BY_WRITEBACK);
}

static void on_missed(void *recorder, const char *sentence)
{
    recorder_add_gap(recorder, GAP_PARTIAL, sentence);
}

static void mounted_clear(void *volume)
{
    g_free(((Mounted *)volume)->path);
    g_free(((Mounted *)volume)->link);
}

static void make_gate(Recorder *recorder)
{
    recorder->mappings = mappings_new(recorder->volumes);
    recorder->gate = gate_new((GateOwner){.backend = &recorder->backend,
                                          .volumes = recorder->volumes,
                                          .mappings = recorder->mappings,
                                          .synced = on_canary_sync,
                                          .missed = on_missed,
                                          .context = recorder});
}

Recorder *recorder_new(Fd storage, const RecorderOptions *options)
{
    static const BackendMethods methods = {.change = syncs_on_change,
                                           .sync = syncs_on_sync,
                                           .open = on_open,
                                           .refused = on_refused,
                                           .measure_room = measure_room,
                                           .free = recorder_free};
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){
        .volumes = ARRAY_NEW(Mounted),
        .actors = actors_new(),
        .stacks = options->notes_stacks ? stacks_new() : NULL,
        .injector = options->faults ? injector_new(options->faults) : NULL,
        .holds = options->holds_requests ? holds_new(&recorder->backend.tree) : NULL,
        .synced_writes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .gaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .refusals = g_hash_table_new(g_str_hash, g_str_equal),
        .inspector = g_thread_pool_new(syncs_inspect, recorder, -1, false, NULL),
        .ring_positions = g_hash_table_new(NULL, NULL),
    };
    g_mutex_init(&recorder->rings_mutex);
    g_array_set_clear_func(recorder->volumes, mounted_clear);
    backend_init(&recorder->backend, &methods, storage);
    recorder->backend.wants_file_opens = options->faults != NULL;
    make_gate(recorder);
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

void recorder_add_volume(Recorder *recorder, Mounted volume)
{
    g_assert(recorder->volumes->len < MAX_VOLUMES);
    struct statx mount = {0};
    statx(AT_FDCWD, volume.path, AT_STATX_DONT_SYNC, 0, &mount); /* which asks nothing of us */
    volume.device = makedev(mount.stx_dev_major, mount.stx_dev_minor);
    volume.path = g_strdup(volume.path);
    volume.link = g_strdup(volume.link);
    g_array_append_val(recorder->volumes, volume);
}

const GArray *recorder_volumes(const Recorder *recorder)
{
    return recorder->volumes;
}

void recorder_start_canary(Recorder *recorder)
{
    gate_start_canary(recorder->gate);
}

bool recorder_defer(Recorder *recorder, const Arrival *arrival)
{
    return (recorder->holds && holds_take(recorder->holds, arrival)) ||
           gate_take(recorder->gate, arrival);
}

void recorder_canary_written(Recorder *recorder, Ino volume)
{
    gate_canary_written(recorder->gate, recorder_volume_index(recorder, volume));
}

static void release_holds(Recorder *recorder, bool all)
{
    /* All go at once only at the end, and not on the serving thread, which alone moves the gate. */
    for (Arrival *arrival; recorder->holds && (arrival = holds_release(recorder->holds, all));)
        if (!all && gate_take(recorder->gate, arrival))
            arrival_free(arrival);
        else
            arrival_handle(arrival);
}

Wakeup recorder_advance(Recorder *recorder, bool is_drained)
{
    LOCK(recorder);
    release_holds(recorder, false);
    gate_advance(recorder->gate, is_drained);
    Wakeup wakeup = {.fd = gate_fd(recorder->gate), .patience = gate_patience(recorder->gate)};
    if (recorder->holds && !holds_are_empty(recorder->holds))
        wakeup.patience = wakeup.patience != 0;
    return wakeup;
}

/* A thread that waits for an answer of ours cannot be killed. So this one lets go of /dev/fuse: a
 * killed powercut then closes it all the same, which ends the wait. */
static void *collect_pages(void *volumes)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    ARRAY_EACH (const Mounted, volume, (const GArray *)volumes) {
        struct stat status;
        g_auto(Fd) root = open(volume->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        /* Requests are served in order, so those writes are in when the last call returns. */
        if (fstat(root, &status) == 0 && status.st_dev == volume->device && syncfs(root) == 0)
            fstatfs(root, &(struct statfs){0});
    }
    return NULL;
}

void recorder_collect_pages(const Recorder *recorder)
{
    g_thread_join(g_thread_new("powercut-pages", collect_pages, recorder->volumes));
}

/* A sync may be the first that we hear of a process, so it does not go by what is known. */
static bool may_follow_stores(Recorder *recorder, const Op *op)
{
    LOCK(recorder);
    return op_is_sync(op) || mappings_exist(recorder->mappings);
}

int recorder_commit(Recorder *recorder, Op op)
{
    if (may_follow_stores(recorder, &op))
        recorder_collect_pages(recorder);
    LOCK(recorder);
    if (op.kind != OP_SYNC_FILE_RANGE)
        return syncs_record(recorder, &op, BY_CALL);
    const Inode *inode = tree_inode(&recorder->backend.tree, op.ino);
    if (!inode || !S_ISREG(inode->mode) || op.ino == INO_ACKS || op.offset >= inode->size)
        return 0;
    op.length = MIN(op.length, inode->size - op.offset);
    return syncs_record(recorder, &op, BY_CALL);
}

void recorder_note_gap(Recorder *recorder, GapKind kind, const char *sentence)
{
    LOCK(recorder);
    recorder_add_gap(recorder, kind, sentence);
}

static void repeat_gap(void *sentence, void *kind, void *writer)
{
    writer_note_gap(writer, GPOINTER_TO_UINT(kind), sentence);
}

void recorder_restart(Recorder *recorder)
{
    recorder_release_mounts(recorder);
    LOCK(recorder);
    gate_free(recorder->gate);
    mappings_free(recorder->mappings);
    make_gate(recorder);
    g_hash_table_remove_all(recorder->synced_writes);
    g_hash_table_foreach(recorder->gaps, repeat_gap, recorder->backend.writer);
    memset(recorder->growth, 0, sizeof recorder->growth);
    recorder->unsynced_direct = 0;
    actors_free(recorder->actors);
    recorder->actors = actors_new();
}

void recorder_stop_holding(Recorder *recorder)
{
    LOCK(recorder);
    if (recorder->injector)
        injector_stop_holding(recorder->injector);
    release_holds(recorder, true);
    g_clear_pointer(&recorder->holds, holds_free);
}

void recorder_release_mounts(Recorder *recorder)
{
    recorder_stop_holding(recorder);
    g_mutex_lock(&recorder->backend.mutex);
    gate_open(recorder->gate);
    g_mutex_unlock(&recorder->backend.mutex);
    gate_wait(recorder->gate);
}

void recorder_drain(Recorder *recorder)
{
    if (!recorder->inspector)
        return;
    g_thread_pool_free(g_steal_pointer(&recorder->inspector), false, true);
    syncs_end_direct_write(recorder);
    g_clear_pointer(&recorder->injector, injector_free);
}

void recorder_name_sites(Recorder *recorder)
{
    LOCK(recorder);
    for (uint32_t site = 1; recorder->stacks && site <= stacks_count(recorder->stacks); site++) {
        g_autofree char *stack = stacks_describe(recorder->stacks, site);
        writer_name_site(recorder->backend.writer, site, stack);
    }
}
