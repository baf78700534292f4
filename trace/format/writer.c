#include "trace/format/writer.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "util/array.h"

/* Trees point at the data in the file, which is mapped a window at a time as it grows. */
enum { WINDOW_SIZE = 256 << 20, MAX_TEXT = UINT16_MAX - 1 };

enum { PAGE = 4096, PREPARED_STEP = 32 << 10, GROWTH = 4 << 20 };

typedef struct {
    uint8_t *start;
    uint64_t offset;
} Window;

struct Writer {
    Fd fd;
    uint64_t size;
    uint64_t file_size;   /* may run ahead, as zeros */
    uint64_t prepared;    /* up to here the last window can be stored into with no fault */
    uint64_t last_length; /* of the data of the last write: the next may be alike */
    GArray *windows;
    int64_t started;
    int failure;
};

Writer *writer_new(Fd fd)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){.fd = fd, .windows = ARRAY_NEW(Window)};
    return writer;
}

static void unmap_from(Writer *writer, guint first)
{
    for (guint i = first; i < writer->windows->len; i++)
        munmap(g_array_index(writer->windows, Window, i).start, WINDOW_SIZE);
    g_array_set_size(writer->windows, MIN(first, writer->windows->len));
}

void writer_free(Writer *writer)
{
    unmap_from(writer, 0);
    g_array_unref(writer->windows);
    g_free(writer);
}

Fd writer_fd(const Writer *writer)
{
    return writer->fd;
}

static int remember_failure(Writer *writer)
{
    const int cause = errno;
    if (!writer->failure)
        writer->failure = cause;
    return cause;
}

static int trim(Writer *writer)
{
    writer->prepared = 0;
    writer->file_size = writer->size;
    return ftruncate(writer->fd, (off_t)writer->size) == 0 ? 0 : errno;
}

/* The first bytes go last, in one store: a kill in between leaves zeros there, which end the trace.
 */
static void store(Writer *writer, const struct iovec *parts, int count)
{
    const Window *window = &ARRAY_LAST(writer->windows, Window);
    uint8_t *start = window->start + (writer->size - window->offset), *end = start + RECORD_LEAD;
    for (int i = 0; i < count; i++) {
        const size_t skipped = i ? 0 : RECORD_LEAD;
        if (parts[i].iov_len)
            end =
                mempcpy(end, (const char *)parts[i].iov_base + skipped, parts[i].iov_len - skipped);
    }
    atomic_signal_fence(memory_order_release);
    memcpy(start, parts[0].iov_base, RECORD_LEAD);
    writer->size += (uint64_t)(end - start);
}

static int append(Writer *writer, const struct iovec *parts, int count)
{
    const ssize_t written = pwritev(writer->fd, parts, count, (off_t)writer->size);
    size_t done = written < 0 ? 0 : (size_t)written;
    uint64_t end = writer->size;
    for (int i = 0; i < count; i++) {
        /* After a short write this finishes the job, or finds out why it stopped. */
        const size_t skipped = MIN(done, parts[i].iov_len);
        if (skipped < parts[i].iov_len &&
            !file_write_at(writer->fd, (const char *)parts[i].iov_base + skipped,
                           parts[i].iov_len - skipped, end + skipped)) {
            const int cause = remember_failure(writer);
            return trim(writer) ?: cause;
        }
        done -= skipped;
        end += parts[i].iov_len;
    }
    writer->size = end;
    return 0;
}

static uint16_t size_of_name(const char *name)
{
    return name ? (uint16_t)(strlen(name) + 1) : 0;
}

static int append_record(Writer *writer, unsigned kind, const Op *op)
{
    RecordHeader header = {
        .kind = (uint16_t)kind,
        .has_data = op->data != NULL,
        .name_size = size_of_name(op->name),
        .new_name_size = size_of_name(op->new_name),
        .pid = op->pid,
        .ino = op->ino,
        .dir = op->dir,
        .new_dir = op->new_dir,
        .mode = op->mode,
        .uid = op->uid,
        .gid = op->gid,
        .site = op->site,
        .error = op->error,
        .offset = op->offset,
        .length = op->length,
        .time = op->time,
    };
    record_seal(&header, op);
    const struct iovec parts[] = {
        {&header, sizeof header},
        {(void *)op->name, header.name_size},
        {(void *)op->new_name, header.new_name_size},
        {(void *)op->data, op->data ? op->length : 0},
    };
    if (writer->size + record_size(&header) > writer->prepared)
        return append(writer, parts, G_N_ELEMENTS(parts));
    store(writer, parts, G_N_ELEMENTS(parts));
    return 0;
}

int writer_begin(Writer *writer, const char *directory, const char *workload, InfoFlags flags)
{
    TraceHeader header = {TRACE_MAGIC, TRACE_VERSION};
    g_autofree char *bounded = g_strndup(workload, MAX_TEXT);
    const int room = getgroups(0, NULL);
    g_autofree gid_t *groups = g_new(gid_t, room + 1);
    const int group_count = getgroups(room, groups);
    writer->started = time_now();
    const Op info = {.name = directory,
                     .new_name = bounded,
                     .time = writer->started,
                     .mode = flags,
                     .uid = geteuid(),
                     .gid = getegid(),
                     .data = (const uint8_t *)groups,
                     .length = sizeof *groups * (size_t)MAX(group_count, 0)};
    return append(writer, &(struct iovec){&header, sizeof header}, 1)
               ?: append_record(writer, RECORD_INFO, &info);
}

int writer_start(Writer *writer)
{
    return append_record(writer, RECORD_START, &(Op){0});
}

int writer_name_actor(Writer *writer, uint32_t pid, const char *name)
{
    return append_record(writer, RECORD_ACTOR, &(Op){.pid = pid, .name = name});
}

int writer_name_site(Writer *writer, uint32_t site, const char *stack)
{
    g_autofree char *bounded = g_strndup(stack, MAX_TEXT);
    return append_record(writer, RECORD_SITE, &(Op){.site = site, .name = bounded});
}

int writer_note_gap(Writer *writer, GapKind kind, const char *sentence)
{
    g_autofree char *bounded = g_strndup(sentence, MAX_TEXT);
    return append_record(writer, RECORD_GAP, &(Op){.mode = kind, .name = bounded});
}

int writer_append_records(Writer *writer, GBytes *records)
{
    return append(
        writer, &(struct iovec){(void *)g_bytes_get_data(records, NULL), g_bytes_get_size(records)},
        1);
}

/* Makes the last window cover whatever record comes next. */
static int map_ahead(Writer *writer)
{
    if (writer->windows->len && writer->size + 2 * (uint64_t)MAX_WRITE <=
                                    ARRAY_LAST(writer->windows, Window).offset + WINDOW_SIZE)
        return 0;
    const uint64_t offset = writer->size / MAX_WRITE * MAX_WRITE;
    uint8_t *start =
        mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, writer->fd, (off_t)offset);
    if (start == MAP_FAILED)
        return remember_failure(writer);
    writer->prepared = 0;
    ARRAY_PUSH(writer->windows, Window, start, offset);
    return 0;
}

bool writer_prepare(Writer *writer)
{
    if (!writer->windows->len ||
        writer->prepared >= writer->size + writer->last_length + PREPARED_STEP)
        return false;
    const Window *window = &ARRAY_LAST(writer->windows, Window);
    const uint64_t from = MAX(writer->prepared, writer->size / PAGE * PAGE),
                   to = from + PREPARED_STEP;
    if (to > window->offset + WINDOW_SIZE)
        return false;
    if (to + PAGE > writer->file_size) {
        if (ftruncate(writer->fd, (off_t)(to + GROWTH)) != 0)
            return false;
        writer->file_size = to + GROWTH;
    }
    /* On a full disk this fails where a store would raise SIGBUS, and the next write tells why. */
    if (madvise(window->start + (from - window->offset), to - from, MADV_POPULATE_WRITE) != 0)
        return false;
    writer->prepared = to;
    return true;
}

int writer_commit(Writer *writer, Tree *tree, const Op *op)
{
    Op stored = *op;
    if (op->kind == OP_WRITE && op->data && bytes_are_zero(op->data, op->length))
        stored.data = NULL;
    const int refusal =
        tree_admit(tree, &stored) ?: map_ahead(writer) ?: append_record(writer, op->kind, &stored);
    if (refusal)
        return refusal;
    const Window *window = &ARRAY_LAST(writer->windows, Window);
    if (stored.data) {
        stored.data = window->start + (writer->size - op->length - window->offset);
        writer->last_length = op->length;
    }
    tree_apply(tree, &stored);
    return 0;
}

int writer_finish(Writer *writer)
{
    return append_record(writer, RECORD_END, &(Op){0}) ?: trim(writer);
}

int64_t writer_started(const Writer *writer)
{
    return writer->started;
}

int writer_failure(const Writer *writer)
{
    return writer->failure;
}

GBytes *writer_contents(const Writer *writer)
{
    g_autofree char *bytes = g_malloc(writer->size);
    for (ssize_t count, done = 0; (uint64_t)done < writer->size; done += count)
        if ((count = pread(writer->fd, bytes + done, writer->size - (uint64_t)done, done)) <= 0)
            return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), writer->size);
}

int writer_rewind(Writer *writer)
{
    /* A little is left in place: writing over cached pages is cheaper than getting new ones. */
    const bool is_large = writer->size > 16 * (uint64_t)MAX_WRITE;
    unmap_from(writer, 1);
    writer->size = 0;
    return is_large ? trim(writer) : 0;
}
