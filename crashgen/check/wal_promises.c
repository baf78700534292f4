#include "crashgen/check/wal_promises.h"

#include <sys/stat.h>

#include "crashgen/model/durability.h"
#include "util/array.h"

typedef struct {
    WalPromises *promises;
    const Plan *plan;
    Seq seq;
    GHashTable *by_ino;       /* the segments that are not retired */
    GPtrArray *unsynced_done; /* segments whose .done waits for a sync of its directory */
} Reader;

static bool has_segment_prefix(const char *name)
{
    return strspn(name, G_CSET_DIGITS "ABCDEF") == SEGMENT_NAME_LENGTH;
}

bool wal_is_segment_name(const char *name)
{
    return has_segment_prefix(name) && name[SEGMENT_NAME_LENGTH] == '\0';
}

Ino wal_directory(const Tree *tree)
{
    const Ino inner = tree_lookup(tree, INO_ROOT, "pg_wal");
    if (!inner || S_ISDIR(tree_inode(tree, inner)->mode))
        return inner ?: INO_ROOT;
    /* It is a link, which the recording has followed. */
    MAP_EACH (Edge, entry, tree_inode(tree, INO_ROOT)->entries)
        if (name_is_volume(entry.item->name) &&
            tree_lookup(tree, entry.item->ino, "archive_status"))
            return entry.item->ino;
    return INO_ROOT;
}

Ino wal_status_directory(const Tree *tree)
{
    return tree_lookup(tree, wal_directory(tree), "archive_status");
}

const Segment *wal_segment_at(const WalPromises *promises, const char *name, Seq cut)
{
    const Segment *segment = g_hash_table_lookup(promises->by_name, name);
    while (segment && segment->named_at > cut && segment->earlier)
        segment = segment->earlier;
    return segment;
}

static void segment_free(void *pointer)
{
    for (Segment *segment = pointer, *earlier; segment; segment = earlier) {
        earlier = segment->earlier;
        g_array_unref(segment->writes);
        g_array_unref(segment->unsynced);
        g_free(segment);
    }
}

/* Only the start of `name` counts. A status file may come before its segment. */
static Segment *segment_for(Reader *reader, const char *name, bool is_new_file)
{
    Segment fresh = {.named_at = SEQ_NEVER,
                     .retired_at = SEQ_NEVER,
                     .ready_at = SEQ_NEVER,
                     .done_at = SEQ_NEVER,
                     .done_durable_at = SEQ_NEVER};
    memcpy(fresh.name, name, SEGMENT_NAME_LENGTH);
    Segment *latest = g_hash_table_lookup(reader->promises->by_name, fresh.name);
    if (latest && (!is_new_file || latest->named_at == SEQ_NEVER))
        return latest;
    fresh.earlier = latest;
    fresh.writes = ARRAY_NEW(SegmentWrite);
    fresh.unsynced = ARRAY_NEW(guint);
    Segment *segment = g_memdup2(&fresh, sizeof fresh);
    g_hash_table_steal(reader->promises->by_name, segment->name);
    g_hash_table_insert(reader->promises->by_name, segment->name, segment);
    return segment;
}

/* While the trace is read, in_force holds the change at each cut. It is summed up at the end. */
static void promise(const Reader *reader, Seq from, Hash term)
{
    if (from <= reader->plan->trace->last)
        reader->promises->in_force[from] += term;
}

static void name_arrives(Reader *reader, const Tree *tree, Edge at, Ino ino)
{
    if (!has_segment_prefix(at.name))
        return;
    const char *suffix = at.name + SEGMENT_NAME_LENGTH;
    if (!*suffix && at.ino == wal_directory(tree) && S_ISREG(tree_inode(tree, ino)->mode)) {
        Segment *segment = segment_for(reader, at.name, true);
        segment->named_at = reader->seq;
        segment->ino = ino;
        g_hash_table_insert(reader->by_ino, GUINT_TO_POINTER(ino), segment);
    } else if (at.ino == wal_status_directory(tree)) {
        Segment *segment = segment_for(reader, at.name, false);
        if (strcmp(suffix, ".ready") == 0) {
            segment->ready_at = MIN(segment->ready_at, reader->seq);
        } else if (strcmp(suffix, ".done") == 0 && segment->done_at == SEQ_NEVER) {
            segment->done_at = reader->seq;
            g_ptr_array_add(reader->unsynced_done, segment);
        }
    }
}

static void name_goes(Reader *reader, const Tree *tree, Ino dir, const char *name)
{
    if (!wal_is_segment_name(name) || dir != wal_directory(tree))
        return;
    Segment *segment = segment_for(reader, name, false);
    segment->retired_at = MIN(segment->retired_at, reader->seq);
    promise(reader, reader->seq, -segment->synced_sum);
    segment->synced_sum = 0;
    if (g_hash_table_lookup(reader->by_ino, GUINT_TO_POINTER(segment->ino)) == segment)
        g_hash_table_remove(reader->by_ino, GUINT_TO_POINTER(segment->ino));
}

static void read_name(Reader *reader, const Tree *tree, const Op *op)
{
    reader->promises->renamings +=
        has_segment_prefix(op->name) || (op_has_new_name(op) && has_segment_prefix(op->new_name));
    if (!op_makes_inode(op) && op->kind != OP_LINK)
        name_goes(reader, tree, op->dir, op->name);
    if (op->replaced)
        name_goes(reader, tree, op->new_dir, op->new_name);
    if (op_makes_inode(op) || op->kind == OP_EXCHANGE)
        name_arrives(reader, tree, (Edge){op->dir, (char *)op->name}, op->replaced ?: op->ino);
    if (op_has_new_name(op))
        name_arrives(reader, tree, (Edge){op->new_dir, (char *)op->new_name}, op->ino);
}

static void sync_segment(gpointer ino, gpointer segment_pointer, gpointer reader_pointer)
{
    Segment *segment = segment_pointer;
    const Reader *reader = reader_pointer;
    const Op *sync = trace_op(reader->plan->trace, reader->seq);
    for (guint i = segment->unsynced->len; i-- > 0;) {
        SegmentWrite *write = &g_array_index(segment->writes, SegmentWrite,
                                             g_array_index(segment->unsynced, guint, i));
        const Op *op = trace_op(reader->plan->trace, write->seq);
        if (!sync_covers(sync, op))
            continue;
        const Hash term = HASH_OF(hash_text(segment->name), op->offset, op->length,
                                  op->data ? hash_bytes(op->data, op->length) : 0);
        write->synced_at = reader->seq;
        reader->promises->synced_writes++;
        segment->synced_sum += term;
        promise(reader, reader->seq, term);
        g_array_remove_index_fast(segment->unsynced, i);
    }
}

/* A .done is promised once the workload has synced its directory and the model holds it durable. */
static void sync_status_directory(Reader *reader)
{
    const Plan *plan = reader->plan;
    for (guint i = 0; i < reader->unsynced_done->len; i++) {
        Segment *segment = reader->unsynced_done->pdata[i];
        const Seq by_model =
            segment->done_at
                ? plan->durable_at[effects_of_op(plan->effects, segment->done_at).first]
                : 0;
        segment->done_durable_at = MAX(reader->seq, by_model);
    }
    g_ptr_array_set_size(reader->unsynced_done, 0);
}

static void read_op(Reader *reader, const Tree *tree, const Op *op)
{
    Segment *segment = g_hash_table_lookup(reader->by_ino, GUINT_TO_POINTER(op->ino));
    if (op_is_name(op)) {
        read_name(reader, tree, op);
    } else if (op->kind == OP_WRITE && segment) {
        const uint64_t high =
            segment->writes->len ? ARRAY_LAST(segment->writes, SegmentWrite).high : 0;
        reader->promises->writes++;
        ARRAY_PUSH(segment->unsynced, guint, segment->writes->len);
        ARRAY_PUSH(segment->writes, SegmentWrite, reader->seq, SEQ_NEVER,
                   MAX(high, op_range(op).to));
    } else if (op_syncs_all(op)) {
        g_hash_table_foreach(reader->by_ino, sync_segment, reader);
        sync_status_directory(reader);
    } else if (op_is_sync(op) && segment) {
        sync_segment(NULL, segment, reader);
    } else if (op_is_sync(op) && op->ino == wal_status_directory(tree)) {
        sync_status_directory(reader);
    }
    if (g_hash_table_contains(reader->by_ino, GUINT_TO_POINTER(op->ino)))
        reader->promises->segment_size =
            MAX(reader->promises->segment_size, tree_inode(tree, op->ino)->size);
}

static void read_start(Reader *reader, const Tree *tree)
{
    const Ino directories[] = {wal_directory(tree), wal_status_directory(tree)};
    for (size_t i = 0; i < G_N_ELEMENTS(directories) && directories[i]; i++)
        MAP_EACH (Edge, entry, tree_inode(tree, directories[i])->entries) {
            name_arrives(reader, tree, (Edge){directories[i], entry.item->name}, entry.item->ino);
            if (wal_is_segment_name(entry.item->name))
                reader->promises->segment_size =
                    MAX(reader->promises->segment_size, tree_inode(tree, entry.item->ino)->size);
        }
    sync_status_directory(reader);
}

static void promise_status(gpointer name, gpointer latest, gpointer reader_pointer)
{
    const Reader *reader = reader_pointer;
    for (Segment *segment = latest; segment; segment = segment->earlier) {
        const Hash hash = hash_text(segment->name);
        const Seq due = MAX(segment->ready_at, segment->named_at);
        promise(reader, segment->done_durable_at, HASH_OF(hash, 1));
        if (due >= segment->done_at || segment->ready_at > segment->retired_at) {
            segment->ready_at = SEQ_NEVER; /* a status file without its segment is harmless */
            continue;
        }
        promise(reader, due, HASH_OF(hash, 2));
        promise(reader, segment->done_at, -HASH_OF(hash, 2));
        if (segment->retired_at < segment->done_at)
            g_ptr_array_add(reader->promises->dropped, segment);
    }
}

WalPromises *wal_promises_new(const Plan *plan, GError **error)
{
    const Trace *trace = plan->trace;
    WalPromises *promises = g_new(WalPromises, 1);
    *promises =
        (WalPromises){.by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, segment_free),
                      .dropped = g_ptr_array_new(),
                      .in_force = g_new0(Hash, trace->last + 1)};
    g_autoptr(GHashTable) by_ino = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) unsynced_done = g_ptr_array_new();
    g_auto(Cursor) cursor = cursor_new(trace);
    Reader reader = {
        .promises = promises, .plan = plan, .by_ino = by_ino, .unsynced_done = unsynced_done};
    read_start(&reader, trace_start(trace));
    for (reader.seq = 1; reader.seq <= trace->last; reader.seq++)
        read_op(&reader, cursor_seek(&cursor, reader.seq), trace_op(trace, reader.seq));
    g_hash_table_foreach(promises->by_name, promise_status, &reader);
    for (Seq cut = 1; cut <= trace->last; cut++)
        promises->in_force[cut] += promises->in_force[cut - 1];
    if (promises->segment_size)
        return promises;
    wal_promises_free(promises);
    error_set(error, 0,
              "--check-wal: there is no WAL segment (a file with data, named by 24 "
              "upper-case hex digits) in %s or its pg_wal",
              trace->directory);
    return NULL;
}

void wal_promises_free(WalPromises *promises)
{
    g_hash_table_unref(promises->by_name);
    g_ptr_array_unref(promises->dropped);
    g_free(promises->in_force);
    g_free(promises);
}
