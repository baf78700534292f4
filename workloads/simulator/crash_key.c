/* The key has the tree with nothing lost, the acks, and in their order the *unsettled* operations:
 * those that strict, and so any model, may still lose. With each goes all that a model can ask of
 * what came after it: which syncs, and whether a change that takes the journal along has settled.
 * With each file goes what btrfs's log needs: whether a sync has reached it or its directory.
 *
 * So the order of two operations is forgotten only once one of them has settled, and that of an
 * operation and a sync only if no model's rule connects them. */
#include "workloads/simulator/crash_key.h"

#include "crashgen/check/wal_log.h"
#include "crashgen/model/durability.h"
#include "util/array.h"

typedef enum { UNTOUCHED, SYNCED, NAMED /* by an operation, which ties it to its directory */ } Tie;

typedef struct {
    Hash name;    /* its latest, with its directory */
    Hash label;   /* the same, but no other file's */
    Hash content; /* the sum over its pages */
    uint64_t size;
    Ino dir;
    Tie tie;
    bool is_directory, is_unlinked;
} File;

typedef enum {
    AFTER_DIRECTORY_SYNC = 1 << 0, /* of any */
    AFTER_SETTLED_NAME = 1 << 1,
    AFTER_SETTLED_GROWTH = 1 << 2,
} Aftermath;

typedef struct {
    OpKind kind;
    Ino ino;
    Hash names[2]; /* that it uses; 0 for none */
    Hash change;   /* what it did, and to what */
    bool grows;
    Syncs syncs;
    Aftermath aftermath;
} Unsettled;

struct CrashKey {
    const Model *widest;
    GArray *files; /* by Ino */
    GHashTable *pages;
    GArray *unsettled;
    GArray *settled_names; /* of Hash, for one sync */
    Hash acks;
    Hash value; /* 0 if it is to be worked out */
};

CrashKey *crash_key_new(void)
{
    CrashKey *key = g_new(CrashKey, 1);
    *key = (CrashKey){.widest = model_named("strict", NULL),
                      .files = ARRAY_NEW(File),
                      .pages = g_hash_table_new(NULL, NULL),
                      .unsettled = ARRAY_NEW(Unsettled),
                      .settled_names = ARRAY_NEW(Hash)};
    return key;
}

void crash_key_free(CrashKey *key)
{
    g_array_unref(key->files);
    g_hash_table_unref(key->pages);
    g_array_unref(key->unsettled);
    g_array_unref(key->settled_names);
    g_free(key);
}

static File *file_at(const CrashKey *key, Ino ino)
{
    return &g_array_index(key->files, File, ino);
}

void crash_key_reset(CrashKey *key)
{
    g_array_set_size(key->files, 0);
    g_array_set_size(key->files, INO_ACKS + 1);
    *file_at(key, INO_ROOT) = (File){.label = INO_ROOT, .is_directory = true};
    g_hash_table_remove_all(key->pages);
    key->acks = 0;
    crash_key_start(key);
}

void crash_key_start(CrashKey *key)
{
    g_array_set_size(key->unsettled, 0);
    ARRAY_EACH (File, file, key->files)
        file->tie = UNTOUCHED;
    key->value = 0;
}

static void give_name(CrashKey *key, File *file, Ino dir, const char *name)
{
    Hash label = file->name = HASH_OF(file_at(key, dir)->label, hash_text(name));
    for (Ino other = 0; other < key->files->len;)
        if (file_at(key, other++)->label == label) {
            label++;
            other = 0;
        }
    file->label = label;
    file->dir = dir;
}

static void add_name(CrashKey *key, const Op *op)
{
    g_assert(!op_has_new_name(op) || op->dir == op->new_dir);
    g_array_set_size(key->files, MAX(key->files->len, op->ino + 1));
    File *file = file_at(key, op->ino);
    const Hash old_name = file->name;
    file->is_directory = op->kind == OP_MKDIR;
    file->is_unlinked = op->kind == OP_UNLINK;
    if (!file->is_unlinked)
        give_name(key, file, op->dir, op->new_name ?: op->name);
    if (file->tie == SYNCED)
        file_at(key, op->dir)->tie = SYNCED;
    file->tie = NAMED;
    ARRAY_PUSH(key->unsettled, Unsettled, .kind = op->kind, .ino = op->ino,
               .names = {old_name, file->name},
               .change = HASH_OF(old_name, file->name, file->content, file->size));
}

/* A page also says under which name it was written, as that decides what is promised of it. */
static void add_write(CrashKey *key, const Op *op)
{
    g_assert(op->offset % WAL_PAGE == 0 && op->length % WAL_PAGE == 0);
    File *file = file_at(key, op->ino);
    const Hash before = HASH_OF(file->content, file->size);
    const Range range = op_range(op);
    for (uint64_t at = range.from; at < range.to && (op->data || at < file->size); at += WAL_PAGE) {
        gpointer page = GSIZE_TO_POINTER((uint64_t)op->ino << 32 | at / WAL_PAGE);
        const uint64_t hash = (uint64_t)HASH_OF(
            file->name, at, op->data ? hash_bytes(op_bytes_at(op, at), WAL_PAGE) : 0);
        file->content += (Hash)hash - GPOINTER_TO_SIZE(g_hash_table_lookup(key->pages, page));
        g_hash_table_insert(key->pages, page, GSIZE_TO_POINTER(hash));
    }
    ARRAY_PUSH(key->unsettled, Unsettled, .kind = op->kind, .ino = op->ino,
               .change = HASH_OF(before, range.from, range.to), .grows = range.to > file->size);
    file->size = MAX(file->size, range.to);
}

static bool has_settled(const CrashKey *key, const Unsettled *op)
{
    /* A name operation brings along the earlier ones on its names. */
    ARRAY_EACH (const Hash, name, key->settled_names)
        if (*name && (*name == op->names[0] || *name == op->names[1]))
            return true;
    const Effect effect = {.part = op->kind == OP_WRITE ? PART_DATA : PART_NAME};
    return op->syncs && syncs_suffice(key->widest, &effect, &(Op){.kind = op->kind}, op->syncs);
}

static void add_sync(CrashKey *key, const Op *sync)
{
    File *synced = file_at(key, sync->ino);
    if (synced->tie == NAMED)
        file_at(key, synced->dir)->tie = SYNCED;
    else
        synced->tie = SYNCED;
    Aftermath aftermath = synced->is_directory ? AFTER_DIRECTORY_SYNC : 0;
    g_array_set_size(key->settled_names, 0);
    for (guint i = key->unsettled->len; i-- > 0;) {
        Unsettled *op = &g_array_index(key->unsettled, Unsettled, i);
        op->aftermath |= aftermath;
        if (op->ino == sync->ino)
            op->syncs |= SYNC_FILE_DATA | (sync->kind == OP_FSYNC ? SYNC_FILE : 0);
        else if (op->kind != OP_WRITE && file_at(key, op->ino)->dir == sync->ino)
            op->syncs |= SYNC_DIRECTORY;
        if (!has_settled(key, op))
            continue;
        if (op->kind != OP_WRITE)
            aftermath |= AFTER_SETTLED_NAME;
        else if (op->grows)
            aftermath |= AFTER_SETTLED_GROWTH;
        g_array_append_vals(key->settled_names, op->names, G_N_ELEMENTS(op->names));
        g_array_remove_index(key->unsettled, i);
    }
}

void crash_key_add(CrashKey *key, const Op *op)
{
    key->value = 0;
    if (op_is_name(op))
        add_name(key, op);
    else if (op_is_sync(op))
        add_sync(key, op);
    else if (op->kind == OP_WRITE)
        add_write(key, op);
    else /* Of the checkpoints, the last is also the furthest. */
        key->acks += hash_bytes(op->data, op->length);
}

Hash crash_key_value(CrashKey *key)
{
    if (key->value)
        return key->value;
    Hash value = key->acks;
    ARRAY_EACH (const File, file, key->files)
        value += file->is_unlinked
                     ? HASH_OF(file->label)
                     : HASH_OF(file->label, file->name, file->content, file->size << 2 | file->tie);
    ARRAY_EACH (const Unsettled, op, key->unsettled)
        value = HASH_OF(value, file_at(key, op->ino)->label, op->change,
                        op->kind << 16 | op->syncs << 8 | op->aftermath);
    key->value = value;
    return value;
}

Hash crash_key_label(const CrashKey *key, Ino ino)
{
    return file_at(key, ino)->label;
}
