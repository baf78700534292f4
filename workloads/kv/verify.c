/* The checker: recovery, which checks the ranges' bounds and checksums, then a read for each ack.
 */
#include <inttypes.h>

#include "trace/format/op.h"
#include "util/array.h"
#include "workloads/kv/engine.h"

typedef struct {
    Key key;
    Lsn lsn;
} Ack;

static bool parse_ack(const char *line, Ack *ack)
{
    g_auto(GStrv) words = g_strsplit(line + strlen(ACK_PREFIX), " ", -1);
    return g_strv_length(words) == 2 &&
           g_ascii_string_to_signed(words[0], 10, INT64_MIN, INT64_MAX, &ack->key, NULL) &&
           g_ascii_string_to_unsigned(words[1], 10, 0, UINT64_MAX, &ack->lsn, NULL);
}

/* Other lines are other programs' promises, and an unfinished one is no promise yet. */
static bool read_acks(const char *path, GArray *acks, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return fail_errno(error, "cannot read the acks in %s", path);
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (!g_str_has_prefix(line, ACK_PREFIX))
            continue;
        Ack ack;
        if (!parse_ack(line, &ack))
            return fail(error, "%s: '%s' is not '" ACK_PREFIX "KEY LSN'", path, line);
        g_array_append_val(acks, ack);
    }
    return true;
}

/* A later version of the key will do: it may have been durable and not yet acknowledged. */
static bool check_acks(KvStore *store, const GArray *acks, GError **error)
{
    guint lost = 0;
    const Ack *first = NULL;
    ARRAY_EACH (const Ack, ack, acks) {
        g_autofree KvEntry *entry = NULL;
        if (!kv_get(store, ack->key, &entry, NULL, error))
            return false;
        if ((!entry || entry->lsn < ack->lsn) && !lost++)
            first = ack;
    }
    return !first || fail(error,
                          "acknowledged writes are lost\n%u of %u, the first to key %" PRId64
                          " in segment %s",
                          lost, acks->len, first->key,
                          wal_name(store->wal_options.segment_size, "",
                                   first->lsn / store->wal_options.segment_size, "")
                              .text);
}

static bool judge(KvStore *store, const GArray *acks, KvVerdict *verdict, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (!kv_recover(store, &problem) || !check_acks(store, acks, &problem)) {
        /* A missing file is a loss. Other refusals by the system say nothing about the store. */
        if (problem->code && problem->code != ENOENT)
            return fail(error, "%s", problem->message);
        verdict->breach = g_strdup(problem->message);
    }
    verdict->ranges = store->ranges->len;
    for (guint i = 0; i < store->ranges->len; i++)
        verdict->keys += ((const KvRange *)store->ranges->pdata[i])->keys;
    return true;
}

bool kv_store_verify(const char *path, const char *acks_path, KvVerdict *verdict, GError **error)
{
    g_autofree char *exported = g_build_filename(path, ACKS_NAME, NULL);
    if (!acks_path && access(exported, F_OK) == 0)
        acks_path = exported;
    g_autoptr(GArray) acks = ARRAY_NEW(Ack);
    if (acks_path && !read_acks(acks_path, acks, error))
        return false;
    *verdict = (KvVerdict){.acknowledged = acks->len};
    g_autoptr(KvStore) store = kv_store_new(path);
    const bool is_absent = access(path, F_OK) != 0 && errno == ENOENT;
    bool has_store = false;
    if ((!is_absent && !kv_control_claim(store, &has_store, error)) ||
        (has_store && !judge(store, acks, verdict, error))) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    /* The power may fail before there is a store, but without acks that is a mistyped path. */
    if (!has_store && acks->len)
        verdict->breach = g_strdup("acknowledged writes are lost\nthe whole store is gone");
    return has_store || acks_path || fail(error, "%s: there is no kv store", path);
}
