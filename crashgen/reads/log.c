#include "crashgen/reads/log.h"

#include <stdatomic.h>

#include "crashgen/reads/readahead.h"
#include "crashgen/reads/status.h"
#include "util/array.h"

struct ReadWatch {
    Changes *changes;
    Habits *habits;
    bool ignores_times;
    _Atomic uint64_t runs;
    atomic_bool has_seen_times;
};

struct ReadLog {
    ReadWatch *watch;
    const Tree *tree;
    Readahead readahead;
    StatusGuard status;
    GArray *reads;
    GHashTable *asked;
    GHashTable *bytes_left; /* by inode, once the checker has truncated it */
    GStringChunk *names;
};

ReadWatch *read_watch_new(const Trace *trace, bool ignores_times)
{
    ReadWatch *watch = g_new(ReadWatch, 1);
    *watch = (ReadWatch){
        .changes = changes_new(trace), .habits = habits_new(), .ignores_times = ignores_times};
    return watch;
}

void read_watch_free(ReadWatch *watch)
{
    changes_free(watch->changes);
    habits_free(watch->habits);
    g_free(watch);
}

bool read_watch_has_seen_times(const ReadWatch *watch)
{
    return watch->has_seen_times;
}

ReadLog *read_log_new(ReadWatch *watch, const Tree *tree, bool checks_permissions)
{
    const uint64_t run = watch->runs++;
    ReadLog *log = g_new(ReadLog, 1);
    *log = (ReadLog){.watch = watch,
                     .tree = tree,
                     .readahead = {.changes = watch->changes, .habits = watch->habits, .run = run},
                     .status = {.changes = watch->changes,
                                .habits = watch->habits,
                                .run = run,
                                .checks_permissions = checks_permissions,
                                .ignores_times = watch->ignores_times,
                                .observe = read_log_add,
                                .context = log},
                     .reads = ARRAY_NEW(Read),
                     .asked = hash_table_new(NULL),
                     .bytes_left = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     .names = g_string_chunk_new(1024)};
    return log;
}

void read_log_free(ReadLog *log)
{
    read_log_finish(log);
    g_array_unref(log->reads);
    g_hash_table_unref(log->asked);
    g_hash_table_unref(log->bytes_left);
    g_string_chunk_free(log->names);
    g_free(log);
}

Hash read_identity(const Read *read)
{
    return HASH_OF(read->kind, read->ino, read->range.from, read->range.to,
                   read->name ? hash_text(read->name) : 0);
}

/* And not of the checker's own file. */
static bool is_of_state(const ReadLog *log, const Read *read)
{
    return read->ino && read->ino <= log->tree->last_ino;
}

/* At most so many of the file's own are still there to be read. */
static uint64_t bytes_left(const ReadLog *log, Ino ino)
{
    const uint64_t *left = g_hash_table_lookup(log->bytes_left, GUINT_TO_POINTER(ino));
    return left ? *left : MAX_FILE_SIZE;
}

static void keep(ReadLog *log, Read read)
{
    if (!g_hash_table_add(log->asked, hash_key(read_identity(&read))))
        return;
    read.name = read.name ? g_string_chunk_insert(log->names, read.name) : NULL;
    g_array_append_val(log->reads, read);
}

void read_log_add(void *context, const Read *read)
{
    ReadLog *log = context;
    if (!is_of_state(log, read))
        return;
    const uint64_t left = bytes_left(log, read->ino);
    Read own = *read;
    switch (read->kind) {
    case READ_TRUNCATED:
        g_hash_table_insert(log->bytes_left, GUINT_TO_POINTER(read->ino),
                            g_memdup2(&(uint64_t){MIN(left, read->range.to)}, sizeof left));
        return;
    case READ_STATUS:
        if (changes_touch_status(log->watch->changes, read->ino))
            log->watch->has_seen_times = true;
        own.kind = left ? READ_STATUS : READ_REMNANT;
        break;
    case READ_SIZE:
        if (left < MAX_FILE_SIZE)
            return;
        break;
    case READ_DATA:
        readahead_note(&log->readahead, read);
        own.range.to = MIN(own.range.to, left);
        if (range_is_empty(own.range))
            return;
        break;
    case READ_ENTRY:
        status_guard_note_lookup(&log->status, read);
        break;
    case READ_ATTRIBUTES:
    case READ_REMNANT:
    case READ_LISTING:
        break;
    }
    keep(log, own);
}

bool read_log_withholds(void *context, const Read *read)
{
    ReadLog *log = context;
    if (!is_of_state(log, read) || !bytes_left(log, read->ino))
        return false;
    if (read->kind == READ_DATA)
        return readahead_refuses(&log->readahead, read);
    return status_guard_withholds(&log->status, log->tree, read);
}

const GArray *read_log_finish(ReadLog *log)
{
    status_guard_clear(&log->status);
    readahead_clear(&log->readahead);
    return log->reads;
}
