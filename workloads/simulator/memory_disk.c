#include "workloads/simulator/memory_disk.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "trace/format/writer.h"
#include "util/array.h"
#include "workloads/simulator/crash_key.h"

enum { INO_STATUS = INO_ACKS + 1 };

/* A path that has been asked for. It outlives the runs. */
typedef struct {
    char *path;
    const char *name; /* the end of that */
    Ino dir;
    Ino ino; /* INO_NONE while it is absent */
} Entry;

typedef struct {
    const Entry *entry; /* that it was opened by; NULL if it is closed */
    Ino ino;
    ActorId owner;
} Descriptor;

typedef struct {
    Op op;
    size_t data_at; /* from 1, in MemoryDisk.data, which may move; 0 for none */
} Noted;

struct MemoryDisk {
    WalSystem calls;
    SimulatorOptions options;
    const Scheduler *scheduler;
    GHashTable *entries; /* by path */
    GArray *descriptors;
    Ino last_ino;
    uint64_t acks_size;
    GArray *noted;
    GString *data;
    guint first, keyed; /* of those: the run's first, and how many the key has had */
    CrashKey *key;
    Fd scratch;
    Writer *writer; /* NULL until a trace is asked for */
};

static void entry_free(void *entry)
{
    g_free(((Entry *)entry)->path);
    g_free(entry);
}

static Entry *entry_at(WalSystem *system, const char *path)
{
    MemoryDisk *disk = (MemoryDisk *)system;
    Entry *entry = g_hash_table_lookup(disk->entries, path);
    if (entry)
        return entry;
    const bool is_status = g_str_has_prefix(path, STATUS_PREFIX);
    entry = g_new(Entry, 1);
    *entry = (Entry){.path = g_strdup(path), .dir = is_status ? INO_STATUS : INO_ROOT};
    entry->name = entry->path + (is_status ? strlen(STATUS_PREFIX) : 0);
    g_hash_table_insert(disk->entries, entry->path, entry);
    return entry;
}

static bool note_op(WalSystem *system, Op op)
{
    MemoryDisk *disk = (MemoryDisk *)system;
    op.pid = scheduler_running(disk->scheduler) + 1;
    ARRAY_PUSH(disk->noted, Noted, .op = op, .data_at = op.data ? disk->data->len + 1 : 0);
    if (op.data)
        g_string_append_len(disk->data, (const char *)op.data, (gssize)op.length);
    return true;
}

static Op noted_op(const MemoryDisk *disk, guint index)
{
    const Noted *noted = &g_array_index(disk->noted, Noted, index);
    Op op = noted->op;
    op.data = noted->data_at ? (const uint8_t *)disk->data->str + noted->data_at - 1 : NULL;
    return op;
}

static Op on_name(OpKind kind, const Entry *entry)
{
    return (Op){.kind = kind, .dir = entry->dir, .name = entry->name, .ino = entry->ino};
}

static bool refuse(int cause)
{
    errno = cause;
    return false;
}

static bool call_stat(WalSystem *system, const char *path)
{
    return entry_at(system, path)->ino || refuse(ENOENT);
}

static Fd call_open(WalSystem *system, const char *path, int flags)
{
    MemoryDisk *disk = (MemoryDisk *)system;
    Entry *entry = entry_at(system, path);
    if (entry->ino ? flags & O_EXCL : !(flags & O_CREAT)) {
        errno = entry->ino ? EEXIST : ENOENT;
        return -1;
    }
    if (!entry->ino) {
        entry->ino = ++disk->last_ino;
        Op create = on_name(OP_CREATE, entry);
        create.mode = S_IFREG | S_IRUSR | S_IWUSR;
        note_op(system, create);
    }
    guint fd = 0;
    while (fd < disk->descriptors->len && g_array_index(disk->descriptors, Descriptor, fd).entry)
        fd++;
    g_array_set_size(disk->descriptors, MAX(disk->descriptors->len, fd + 1));
    g_array_index(disk->descriptors, Descriptor, fd) = (Descriptor){
        .entry = entry, .ino = entry->ino, .owner = scheduler_running(disk->scheduler)};
    return (Fd)fd;
}

static Descriptor *descriptor_at(WalSystem *system, Fd fd)
{
    return &g_array_index(((MemoryDisk *)system)->descriptors, Descriptor, fd);
}

static void call_close(WalSystem *system, Fd fd)
{
    descriptor_at(system, fd)->entry = NULL;
}

static bool call_write(WalSystem *system, Fd fd, const void *bytes, size_t length, uint64_t offset)
{
    MemoryDisk *disk = (MemoryDisk *)system;
    if (fd < 0)
        return refuse(EBADF);
    Op op = {.kind = OP_WRITE,
             .ino = descriptor_at(system, fd)->ino,
             .offset = offset,
             .length = length,
             .data = bytes_are_zero(bytes, length) ? NULL : bytes};
    if (op.ino == INO_ACKS) {
        op.kind = OP_ACK;
        op.offset = disk->acks_size;
        disk->acks_size += length;
    }
    return note_op(system, op);
}

static bool note_sync(WalSystem *system, Fd fd, OpKind kind)
{
    return note_op(system, (Op){.kind = kind, .ino = descriptor_at(system, fd)->ino});
}

static bool call_fsync(WalSystem *system, Fd fd)
{
    return note_sync(system, fd, OP_FSYNC);
}

static bool call_fdatasync(WalSystem *system, Fd fd)
{
    return note_sync(system, fd, OP_FDATASYNC);
}

static bool call_rename(WalSystem *system, const char *from, const char *to)
{
    Entry *old = entry_at(system, from), *new = entry_at(system, to);
    if (!old->ino || new->ino) /* the crash key knows no rename that replaces */
        return refuse(old->ino ? EEXIST : ENOENT);
    Op op = on_name(OP_RENAME, old);
    op.new_dir = new->dir;
    op.new_name = new->name;
    new->ino = old->ino;
    old->ino = INO_NONE;
    return note_op(system, op);
}

static bool call_unlink(WalSystem *system, const char *path)
{
    Entry *entry = entry_at(system, path);
    if (!entry->ino)
        return refuse(ENOENT);
    note_op(system, on_name(OP_UNLINK, entry));
    entry->ino = INO_NONE;
    return true;
}

static int by_text(gconstpointer first, gconstpointer second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static GPtrArray *call_list(WalSystem *system)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter each;
    Entry *entry;
    for (g_hash_table_iter_init(&each, ((MemoryDisk *)system)->entries);
         g_hash_table_iter_next(&each, NULL, (gpointer *)&entry);)
        if (entry->dir == INO_ROOT && entry->ino > INO_STATUS)
            g_ptr_array_add(names, entry->path);
    g_ptr_array_sort(names, by_text);
    return names;
}

MemoryDisk *memory_disk_new(const SimulatorOptions *options, const Scheduler *scheduler)
{
    MemoryDisk *disk = g_new(MemoryDisk, 1);
    *disk =
        (MemoryDisk){.calls = {.exists = call_stat,
                               .open = call_open,
                               .close = call_close,
                               .write = call_write,
                               .fsync = call_fsync,
                               .fdatasync = call_fdatasync,
                               .rename = call_rename,
                               .unlink = call_unlink,
                               .list = call_list},
                     .options = *options,
                     .scheduler = scheduler,
                     .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
                     .descriptors = ARRAY_NEW(Descriptor),
                     .noted = ARRAY_NEW(Noted),
                     .data = g_string_new(NULL),
                     .key = crash_key_new(),
                     .scratch = -1};
    return disk;
}

void memory_disk_free(MemoryDisk *disk)
{
    g_hash_table_unref(disk->entries);
    g_array_unref(disk->descriptors);
    g_array_unref(disk->noted);
    g_string_free(disk->data, true);
    crash_key_free(disk->key);
    g_clear_pointer(&disk->writer, writer_free);
    fd_close(&disk->scratch);
    g_free(disk);
}

static void remove_entry(gpointer path, gpointer entry, gpointer unused)
{
    ((Entry *)entry)->ino = INO_NONE;
}

static CrashKey *updated_key(MemoryDisk *disk)
{
    for (; disk->keyed < disk->noted->len; disk->keyed++) {
        const Op op = noted_op(disk, disk->keyed);
        crash_key_add(disk->key, &op);
    }
    return disk->key;
}

WalSystem *memory_disk_reset(MemoryDisk *disk)
{
    WalSystem *system = &disk->calls;
    const uint64_t size = disk->options.segment_size;
    g_hash_table_foreach(disk->entries, remove_entry, NULL);
    entry_at(system, ".")->ino = INO_ROOT;
    entry_at(system, ACKS_NAME)->ino = INO_ACKS;
    entry_at(system, STATUS_PREFIX)->ino = disk->last_ino = INO_STATUS;
    g_array_set_size(disk->noted, 0);
    g_string_truncate(disk->data, 0);
    disk->acks_size = disk->keyed = 0;
    note_op(system, (Op){.kind = OP_MKDIR,
                         .dir = INO_ROOT,
                         .name = "archive_status",
                         .ino = INO_STATUS,
                         .mode = S_IFDIR | S_IRWXU});
    g_autoptr(Wal) wal = wal_open(-1, &(WalOptions){.segment_size = size, .system = system}, size);
    wal_make_segments(wal, simulator_first_segments(&disk->options));
    disk->first = disk->noted->len;
    crash_key_reset(disk->key);
    crash_key_start(updated_key(disk));
    return system;
}

Seq memory_disk_cut(const MemoryDisk *disk)
{
    return (Seq)(disk->noted->len - disk->first);
}

Hash memory_disk_crash_key(MemoryDisk *disk)
{
    return crash_key_value(updated_key(disk));
}

Hash memory_disk_hash_descriptors(MemoryDisk *disk)
{
    const CrashKey *key = updated_key(disk);
    Hash sum = 0;
    ARRAY_EACH (const Descriptor, open, disk->descriptors)
        if (open->entry)
            sum += HASH_OF(open->owner, (uintptr_t)open->entry, crash_key_label(key, open->ino));
    return sum;
}

static int write_ops(MemoryDisk *disk, Tree *tree, guint from, guint to)
{
    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    int cause = 0;
    for (guint i = from; i < to && !cause; i++) {
        Op op = noted_op(disk, i);
        op.time = writer_started(disk->writer) + i;
        op.uid = op_makes_inode(&op) ? uid : 0;
        op.gid = op_makes_inode(&op) ? gid : 0;
        cause = writer_commit(disk->writer, tree, &op);
    }
    return cause;
}

static int write_trace(MemoryDisk *disk)
{
    Writer *writer = disk->writer;
    g_auto(Tree) tree = tree_new();
    const Op mode = {.kind = OP_CHMOD, .ino = INO_ROOT, .mode = S_IRWXU};
    const Op owner = {.kind = OP_CHOWN, .ino = INO_ROOT, .uid = geteuid(), .gid = getegid()};
    int cause = writer_rewind(writer)
                    ?: writer_begin(writer, "/pg_wal", WAL_PICKED_SCHEDULE,
                                    INFO_SEES_SYNC | INFO_DISCARDED)
                    ?: writer_commit(writer, &tree, &mode)
                    ?: writer_commit(writer, &tree, &owner)
                    ?: write_ops(disk, &tree, 0, disk->first) ?: writer_start(writer);
    for (ActorId actor = 0; actor < scheduler_count(disk->scheduler) && !cause; actor++)
        cause = writer_name_actor(writer, actor + 1, scheduler_name(disk->scheduler, actor));
    cause = cause ?: write_ops(disk, &tree, disk->first, disk->noted->len);
    return cause ?: writer_finish(writer);
}

Trace *memory_disk_trace(MemoryDisk *disk, GError **error)
{
    if (!disk->writer) {
        disk->scratch = memfd_create("trace", MFD_CLOEXEC);
        disk->writer = writer_new(disk->scratch);
    }
    const int cause = write_trace(disk);
    g_autoptr(GBytes) file = cause ? NULL : writer_contents(disk->writer);
    if (file)
        return trace_parse(file, NULL, error);
    error_set(error, cause ?: errno, "cannot make the trace of a schedule");
    return NULL;
}
