/* The store's directory and its control file, which is JSON:
 *
 *   {"powercut_kv": 1, "segment_size": 16384, "salt": 1, "redo": 32768,
 *    "ranges": [{"file": 1, "first": -9223372036854775808, "last": 41, "length": 330}, ...]}
 *
 * It is the first file of a new store, so other files without it are someone else's. */
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "trace/format/op.h"
#include "workloads/kv/engine.h"

#define CONTROL_SHAPE "{s:I, s:I, s:I, s:I, s:o}"
#define RANGE_SHAPE "{s:I, s:I, s:I, s:I}"

enum { CONTROL_VERSION = 1 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

bool kv_control_claim(KvStore *store, bool *has_store, GError **error)
{
    static const char *const harmless[] = {CONTROL_DRAFT_NAME, ACKS_NAME, "lost+found", NULL};
    store->directory = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        return fail_errno(error, "cannot open the directory");
    if (flock(store->directory, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? fail(error, "it is in use by another powercut kv")
                                    : fail_errno(error, "cannot lock the directory");
    g_autoptr(GPtrArray) names = file_list(store->directory);
    if (!names)
        return fail_errno(error, "cannot list the directory");
    *has_store = g_ptr_array_find_with_equal_func(names, CONTROL_NAME, g_str_equal, NULL);
    for (guint i = 0; !*has_store && i < names->len; i++)
        if (!g_strv_contains(harmless, names->pdata[i]))
            return fail(error,
                        "it is not a kv store (it has no " CONTROL_NAME
                        ") and not empty (it holds %s)",
                        (const char *)names->pdata[i]);
    return true;
}

static bool open_ranges(KvStore *store, const json_t *list, GError **error)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_int64_hash, g_int64_equal);
    const KvRange *previous = NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t number, first, last, length;
        if (json_unpack(json_array_get(list, i), RANGE_SHAPE, "file", &number, "first", &first,
                        "last", &last, "length", &length) != 0 ||
            number < 1 || length < 0 || first > last || g_hash_table_contains(numbers, &number))
            return fail(error, CONTROL_NAME " is damaged in range %zu", i + 1);
        if (previous && first <= previous->last)
            return fail(error, "two ranges overlap at key %" PRId64, (Key)first);
        if (first != (previous ? previous->last + 1 : INT64_MIN))
            return fail(error, "the ranges leave a gap before key %" PRId64, (Key)first);
        KvRange *range = kv_range_open(store->directory, number, first, last, length, error);
        if (!range)
            return false;
        g_ptr_array_add(store->ranges, range);
        g_hash_table_add(numbers, &range->number);
        store->last_range_number = MAX(store->last_range_number, range->number);
        previous = range;
    }
    return (previous && previous->last == INT64_MAX) ||
           fail(error, "the ranges leave a gap after the last one");
}

bool kv_control_read(KvStore *store, GError **error)
{
    g_auto(Fd) fd = openat(store->directory, CONTROL_NAME, O_RDONLY | O_CLOEXEC);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (!file)
        return fail_errno(error, "cannot read " CONTROL_NAME);
    json_error_t problem;
    g_autoptr(json_t) control = json_loadb(g_mapped_file_get_contents(file) ?: "",
                                           g_mapped_file_get_length(file), 0, &problem);
    json_int_t version, size, salt, redo;
    json_t *ranges;
    if (!control ||
        json_unpack_ex(control, &problem, 0, CONTROL_SHAPE, "powercut_kv", &version, "segment_size",
                       &size, "salt", &salt, "redo", &redo, "ranges", &ranges) != 0)
        return fail(error, CONTROL_NAME " is damaged: %s", problem.text);
    if (version != CONTROL_VERSION)
        return fail(error, CONTROL_NAME " has version %lld, not %d", version, CONTROL_VERSION);
    if (size < WAL_MIN_SEGMENT || size > WAL_MAX_SEGMENT || size & (size - 1) || redo < size)
        return fail(error, CONTROL_NAME " is damaged: its segment_size or redo is impossible");
    store->wal_options.segment_size = size;
    store->wal_options.salt = salt;
    store->applied = redo;
    return open_ranges(store, ranges, error);
}

static char *describe(const KvStore *store, Lsn redo)
{
    json_t *ranges = json_array();
    for (guint i = 0; i < store->ranges->len; i++) {
        const KvRange *range = store->ranges->pdata[i];
        json_array_append_new(ranges,
                              json_pack(RANGE_SHAPE, "file", (json_int_t)range->number, "first",
                                        (json_int_t)range->first, "last", (json_int_t)range->last,
                                        "length", (json_int_t)range->synced));
    }
    g_autoptr(json_t) control =
        json_pack(CONTROL_SHAPE, "powercut_kv", (json_int_t)CONTROL_VERSION, "segment_size",
                  (json_int_t)store->wal_options.segment_size, "salt",
                  (json_int_t)store->wal_options.salt, "redo", (json_int_t)redo, "ranges", ranges);
    return json_dumps(control, 0);
}

bool kv_control_write(const KvStore *store, Lsn redo, GError **error)
{
    const Fd directory = store->directory;
    g_autofree char *text = describe(store, redo);
    g_auto(Fd) fd = openat(directory, CONTROL_DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                           S_IRUSR | S_IWUSR);
    return (fd >= 0 && file_write_at(fd, text, strlen(text), 0) && fsync(fd) == 0 &&
            renameat(directory, CONTROL_DRAFT_NAME, directory, CONTROL_NAME) == 0 &&
            fsync(fd) == 0 && fsync(directory) == 0) ||
           fail_errno(error, "cannot write " CONTROL_NAME);
}
