#include "trace/format/trace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/text.h"

enum { MIN_SNAPSHOT_SPACING = 32, SNAPSHOT_OPS_BUDGET = 1 << 22, MIN_SNAPSHOTS = 16 };

typedef struct {
    Trace *trace;
    const uint8_t *at, *end;
    GHashTable *actors; /* pid to name */
    bool has_started;
} Reader;

typedef enum { READ_RECORD, READ_CUT_SHORT, READ_DAMAGED } ReadResult;

static const uint8_t *take(Reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->at))
        return NULL;
    reader->at += size;
    return reader->at - size;
}

static bool is_name(const char *name, size_t size)
{
    return size == 0 || strnlen(name, size) == size - 1;
}

/* The writer makes the file longer ahead of time, so a kill inside a write leaves zeros, from
 * within the record to the end.
 */
static ReadResult classify_bad_record(const Reader *reader)
{
    const size_t rest = (size_t)(reader->end - reader->at);
    return rest && bytes_are_zero(reader->at - 1, rest + 1) ? READ_CUT_SHORT : READ_DAMAGED;
}

static ReadResult read_record(Reader *reader, RecordHeader *header, Op *op)
{
    const uint8_t *stored = take(reader, sizeof *header);
    if (!stored)
        return READ_CUT_SHORT;
    memcpy(header, stored, sizeof *header);
    if (bytes_are_zero(stored, RECORD_LEAD)) {
        const size_t left = (size_t)(reader->end - stored);
        const size_t rest = MAX(left - MIN(left, 2 * (size_t)MAX_WRITE), sizeof *header);
        return bytes_are_zero(reader->end - rest, rest) ? READ_CUT_SHORT : READ_DAMAGED;
    }
    if (header->header_checksum != record_header_checksum(header))
        return classify_bad_record(reader);
    const char *name = (const char *)take(reader, header->name_size);
    const char *new_name = (const char *)take(reader, header->new_name_size);
    const uint8_t *data = take(reader, header->has_data ? header->length : 0);
    if (!name || !new_name || !data)
        return READ_CUT_SHORT;
    *op = (Op){
        .pid = header->pid,
        .ino = header->ino,
        .dir = header->dir,
        .new_dir = header->new_dir,
        .mode = header->mode,
        .uid = header->uid,
        .gid = header->gid,
        .site = header->site,
        .error = header->error,
        .offset = header->offset,
        .length = header->length,
        .time = header->time,
        .name = header->name_size ? name : NULL,
        .new_name = header->new_name_size ? new_name : NULL,
        .data = header->has_data ? data : NULL,
    };
    const bool is_sound = is_name(name, header->name_size) &&
                          is_name(new_name, header->new_name_size) &&
                          header->body_checksum == record_body_checksum(header, op);
    return is_sound ? READ_RECORD : classify_bad_record(reader);
}

static bool accept_info(Trace *trace, const Op *info)
{
    trace->directory = info->name;
    trace->workload = info->new_name;
    trace->started = info->time;
    trace->flags = info->mode;
    if (trace->version == 1 && !(info->mode & INFO_SEES_SYNC))
        ARRAY_PUSH(
            trace->gaps, Gap, .kind = GAP_PARTIAL,
            .sentence =
                "sync and syncfs were not seen, so record it again if the program relies on them");
    trace->recorder.is_known = trace->version > 1;
    trace->recorder.uid = info->uid;
    trace->recorder.gid = info->gid;
    if (info->data && info->length <= MAX_WRITE)
        g_array_append_vals(trace->recorder.groups, info->data,
                            (guint)(info->length / sizeof(uint32_t)));
    return info->name && info->new_name && g_path_is_absolute(info->name);
}

/* False if the record cannot stand where it does. */
static bool accept_record(Reader *reader, unsigned kind, Op *op)
{
    Trace *trace = reader->trace;
    if (trace->is_complete || (kind == RECORD_INFO) != !trace->directory)
        return false;
    switch (kind) {
    case RECORD_INFO:
        return accept_info(trace, op);
    case RECORD_START:
        if (reader->has_started)
            return false;
        trace->first = 1 - (Seq)trace->ops->len;
        reader->has_started = true;
        return true;
    case RECORD_ACTOR:
        g_hash_table_insert(reader->actors, GUINT_TO_POINTER(op->pid), (void *)op->name);
        return true;
    case RECORD_SITE:
        if (!op->name || op->site != trace->sites->len + 1)
            return false;
        g_ptr_array_add(trace->sites, (void *)op->name);
        return true;
    case RECORD_GAP:
        if (!op->name)
            return false;
        ARRAY_PUSH(trace->gaps, Gap, .kind = op->mode ? GAP_UNRECORDED : GAP_PARTIAL,
                   .sentence = op->name);
        return true;
    case RECORD_KILL:
        trace->killed_after = trace->first + (Seq)trace->ops->len - 1;
        return reader->has_started;
    case RECORD_END:
        trace->is_complete = true;
        return reader->has_started;
    default:
        if (!op_kind_is_known(kind) || (kind == OP_VOLUME && reader->has_started))
            return false;
        op->kind = kind;
        op->actor = g_hash_table_lookup(reader->actors, GUINT_TO_POINTER(op->pid));
        g_array_append_val(trace->ops, *op);
        return reader->has_started || (!op_is_sync(op) && kind != OP_ACK);
    }
}

typedef enum { READ_ALL, READ_ONLY_INFO } Extent;

static bool read_records(Trace *trace, Extent extent, GError **error)
{
    size_t size;
    const uint8_t *start = g_bytes_get_data(trace->file, &size);
    TraceHeader file_header;
    if (size < sizeof file_header || memcmp(start, TRACE_MAGIC, sizeof TRACE_MAGIC) != 0)
        return fail(error, "not a powercut trace");
    memcpy(&file_header, start, sizeof file_header);
    trace->version = file_header.version;
    if (trace->version == 0)
        return fail(error, "damaged: it has no format version");
    if (trace->version > TRACE_VERSION)
        return fail(error,
                    "trace format %u is newer than this powercut, which reads up to format %d",
                    file_header.version, TRACE_VERSION);
    g_autoptr(GHashTable) actors = g_hash_table_new(NULL, NULL);
    Reader reader = {trace, start + sizeof file_header, start + size, actors, false};
    while (reader.at < reader.end) {
        const ptrdiff_t offset = reader.at - start;
        RecordHeader header;
        Op op;
        const ReadResult result = read_record(&reader, &header, &op);
        if (result == READ_CUT_SHORT &&
            (!trace->is_complete || bytes_are_zero(start + offset, size - (size_t)offset)))
            break;
        if (result != READ_RECORD || !accept_record(&reader, header.kind, &op)) {
            trace->damage = g_strdup_printf("bad record at byte %td", offset);
            break;
        }
        if (extent == READ_ONLY_INFO)
            return true;
        if (trace->ops->len > MAX_OPERATIONS)
            return fail(error, "more than the limit of %d operations", MAX_OPERATIONS);
        trace->id = HASH_OF(trace->id, header.header_checksum, header.body_checksum);
        trace->sound_size = (size_t)(reader.at - start);
    }
    trace->last = trace->first + (Seq)trace->ops->len - 1;
    return reader.has_started ||
           fail(error, "damaged: %s", trace->damage ?: "it ends before the recording starts");
}

/* `shapes` has that of each inode's latest name. */
static uint32_t shape_of(const Op *op, GArray *shapes)
{
    g_array_set_size(shapes, MAX(shapes->len, op->ino + 1));
    uint32_t *shape = &g_array_index(shapes, uint32_t, op->ino);
    if (op_is_name(op) || op_makes_inode(op)) {
        g_autofree char *folded = text_fold_numbers(op->new_name ?: op->name ?: "");
        const Ino dir = op->new_name ? op->new_dir : op->dir;
        *shape = (uint32_t)HASH_OF(g_array_index(shapes, uint32_t, dir), hash_text(folded));
    }
    return *shape << OP_KIND_BITS | op->kind;
}

/* Proves that every operation applies, and keeps trees along the way. */
static bool replay(Trace *trace, const Tree *base, GError **error)
{
    /* Snapshots share less the further they lie apart, so a long trace gets few. */
    const Seq count = MAX(MIN_SNAPSHOTS, SNAPSHOT_OPS_BUDGET / (trace->last + 1) * 4);
    trace->snapshot_spacing = MAX(MIN_SNAPSHOT_SPACING, trace->last / count);
    g_auto(Tree) tree = base ? tree_fork(base) : tree_new();
    g_array_set_size(trace->lives, tree.last_ino + 1);
    g_autoptr(GArray) shapes = ARRAY_NEW(uint32_t);
    g_array_set_size(shapes, tree.last_ino + 1);
    for (Seq cut = trace->first - 1;; cut++) {
        if (cut >= 0 && cut % trace->snapshot_spacing == 0)
            g_array_append_vals(trace->snapshots, (Tree[]){tree_fork(&tree)}, 1);
        if (cut == trace->last)
            break;
        Op *op = &g_array_index(trace->ops, Op, cut + 1 - trace->first);
        const int refusal = tree_admit(&tree, op);
        if (refusal) {
            g_free(trace->damage);
            trace->damage = g_strdup_printf("operation %d (%s) is impossible: %s", cut + 1,
                                            op_kind_name(op->kind), g_strerror(refusal));
            if (cut < 0)
                return fail(error, "damaged: %s", trace->damage);
            trace->last = cut;
            break;
        }
        if (op_has_new_name(op))
            op->replaced = tree_lookup(&tree, op->new_dir, op->new_name);
        op->shape = shape_of(op, shapes);
        trace->sync_count += op_is_sync(op);
        tree_apply(&tree, op);
        op->volume = tree_inode(&tree, op->ino)->volume;
        if (op_makes_inode(op))
            ARRAY_PUSH(trace->lives, Life, .born = cut + 1, .last_named = cut + 1);
        if (op_is_name(op)) {
            g_array_index(trace->lives, Life, op->ino).last_named = cut + 1;
            g_array_index(trace->lives, Life, op->replaced).last_named = cut + 1;
        }
    }
    trace->acks_size = tree_inode(&tree, INO_ACKS)->size;
    trace->last_ino = tree.last_ino;
    return true;
}

static bool list_volumes(Trace *trace, const Tree *base, GError **error)
{
    ARRAY_PUSH(trace->volumes, TraceVolume, .root = INO_ROOT, .path = trace->directory);
    MAP_EACH (Edge, entry, tree_inode(trace_start(trace), INO_ROOT)->entries) {
        if (!name_is_volume(entry.item->name))
            continue;
        const Op *birth = !base ? trace_birth(trace, entry.item->ino) : NULL;
        ARRAY_PUSH(trace->volumes, TraceVolume, .root = entry.item->ino, .path = entry.item->name,
                   .link = birth && birth->data
                               ? g_strndup((const char *)birth->data, birth->length)
                               : NULL);
    }
    return trace->volumes->len <= MAX_VOLUMES ||
           fail(error, "more than the limit of %d directories", MAX_VOLUMES);
}

static Trace *trace_new(GBytes *file)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){.file = g_bytes_ref(file),
                     .recorder.groups = ARRAY_NEW(uint32_t),
                     .ops = g_array_new(false, false, sizeof(Op)),
                     .volumes = ARRAY_NEW(TraceVolume),
                     .gaps = ARRAY_NEW(Gap),
                     .lives = ARRAY_NEW(Life),
                     .sites = g_ptr_array_new(),
                     .snapshots = ARRAY_NEW(Tree)};
    return trace;
}

Trace *trace_parse(GBytes *file, const Tree *base, GError **error)
{
    g_autoptr(Trace) trace = trace_new(file);
    if (!read_records(trace, READ_ALL, error) || !replay(trace, base, error) ||
        !list_volumes(trace, base, error))
        return NULL;
    trace->is_complete &= !trace->damage;
    return g_steal_pointer(&trace);
}

static GBytes *map_file(Fd fd, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(fd, false, error);
    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

Trace *trace_peek(Fd fd)
{
    g_autoptr(GBytes) file = map_file(fd, NULL);
    g_autoptr(Trace) trace = file ? trace_new(file) : NULL;
    return trace && read_records(trace, READ_ONLY_INFO, NULL) ? g_steal_pointer(&trace) : NULL;
}

Trace *trace_open_fd(Fd fd, const char *name, const Tree *base, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        error_set(error, 0, "%s: not a powercut trace, nor a regular file", name);
        return NULL;
    }
    g_autoptr(GBytes) file = map_file(fd, error);
    Trace *trace = file ? trace_parse(file, base, error) : NULL;
    if (!trace)
        g_prefix_error(error, "%s: ", name);
    else if (trace->damage)
        note("%s: damaged: %s; using the %d operation%s before that", name, trace->damage,
             trace->last, plural((uint64_t)trace->last));
    else if (!trace->is_complete)
        note("%s: the recording did not end cleanly; using its %d whole operation%s", name,
             trace->last, plural((uint64_t)trace->last));
    return trace;
}

Trace *trace_open(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        error_set(error, errno, "cannot open the trace %s", path);
        return NULL;
    }
    Trace *trace = trace_open_fd(fd, path, NULL, error);
    if (trace)
        trace->path = path_resolve(path);
    return trace;
}

void trace_free(Trace *trace)
{
    ARRAY_EACH (Tree, snapshot, trace->snapshots)
        tree_clear(snapshot);
    g_array_unref(trace->snapshots);
    g_ptr_array_unref(trace->sites);
    g_array_unref(trace->lives);
    g_array_unref(trace->ops);
    g_bytes_unref(trace->file);
    g_array_unref(trace->recorder.groups);
    ARRAY_EACH (TraceVolume, volume, trace->volumes)
        g_free(volume->link);
    g_array_unref(trace->volumes);
    g_array_unref(trace->gaps);
    g_free(trace->damage);
    g_free(trace->path);
    g_free(trace);
}

bool tree_patch(Tree *tree, GBytes *patch, GError **error)
{
    size_t size;
    const uint8_t *start = g_bytes_get_data(patch, &size);
    for (Reader reader = {.at = start, .end = size ? start + size : start};
         reader.at < reader.end;) {
        RecordHeader header = {0};
        Op op;
        const bool is_op = read_record(&reader, &header, &op) == READ_RECORD &&
                           op_kind_is_known(header.kind) && header.kind != OP_VOLUME;
        op.kind = header.kind;
        if (!is_op || tree_admit(tree, &op))
            return fail(error, "damaged: a stored state does not fit its trace");
        tree_apply(tree, &op);
    }
    return true;
}

const Tree *cursor_seek(Cursor *cursor, Seq cut)
{
    const Trace *trace = cursor->trace;
    g_assert(cut >= 0 && cut <= trace->last);
    const Seq nearest = cut / trace->snapshot_spacing;
    if (!cursor->tree.inodes || cursor->cut > cut ||
        cursor->cut < nearest * trace->snapshot_spacing) {
        tree_clear(&cursor->tree);
        cursor->tree = tree_fork(&g_array_index(trace->snapshots, Tree, nearest));
        cursor->cut = nearest * trace->snapshot_spacing;
    }
    while (cursor->cut < cut)
        tree_apply(&cursor->tree, trace_op(trace, ++cursor->cut));
    return &cursor->tree;
}

void cursor_clear(Cursor *cursor)
{
    tree_clear(&cursor->tree);
}
