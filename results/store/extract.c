/* A results file cut down to its findings. */
#include <fcntl.h>
#include <zstd.h>

#include "results/store/database.h"

/* The window holds two files, and is the largest that zstd unpacks unasked. */
enum {
    WINDOW_LOG = 27,
    LARGEST_REPACKED = 1 << (WINDOW_LOG - 1),
    FIRST_LEVEL = 19,
    LATER_LEVEL = 7
};

/* The campaigns keep their totals, and a finding its failures, so that they count as before. */
static const char cut_down_sql[] =
    "DELETE FROM finding_row WHERE campaign IN (SELECT campaign FROM campaign_note WHERE name = "
    "'role') "
    "  OR (campaign, cause) IN (SELECT campaign, cause FROM finding_novelty WHERE NOT is_new);"
    "CREATE TEMP TABLE needed AS WITH RECURSIVE up(id) AS (SELECT outcome FROM finding_row UNION "
    "  SELECT parent FROM outcome_row JOIN up USING (id) WHERE parent IS NOT NULL) SELECT id FROM "
    "up;"
    "CREATE TEMP TABLE needed_trace AS SELECT DISTINCT trace FROM outcome_row WHERE id IN needed;"
    /* A symptom is told by what some passes print. */
    "INSERT INTO needed SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY campaign ORDER "
    "BY id) AS place "
    "  FROM outcome_row WHERE kind IS NULL AND output != '' AND trace IN needed_trace) WHERE place "
    "<= 20;"
    "DELETE FROM outcome_row WHERE id NOT IN needed AND NOT EXISTS (SELECT 1 FROM finding_row AS f "
    "  WHERE f.campaign = outcome_row.campaign AND f.cause = outcome_row.cause);"
    "UPDATE outcome_row SET output = '' WHERE id NOT IN needed;"
    "DELETE FROM lost_run WHERE outcome NOT IN needed;"
    "DELETE FROM operation_row WHERE trace NOT IN needed_trace;"
    "CREATE TEMP TABLE repacked (trace, position, bytes);";

static const char swap_sql[] = "DELETE FROM trace_chunk WHERE trace NOT IN needed_trace OR trace "
                               "IN (SELECT trace FROM repacked);"
                               "INSERT INTO trace_chunk SELECT * FROM repacked;";

static void repack(Results *results, int64_t id, GBytes *file, GBytes *prefix)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, prefix ? LATER_LEVEL : FIRST_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG);
    if (prefix)
        ZSTD_CCtx_refPrefix(zstd, g_bytes_get_data(prefix, NULL), g_bytes_get_size(prefix));
    const size_t room = ZSTD_compressBound(g_bytes_get_size(file));
    g_autofree void *packed = g_malloc(room);
    const size_t size =
        ZSTD_compress2(zstd, packed, room, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    ZSTD_freeCCtx(zstd);
    if (ZSTD_isError(size))
        database_fail(results, ZSTD_getErrorName(size));
    else
        SQL(results, "INSERT INTO repacked VALUES (?, 0, ?)", INTEGER(id), BLOB(packed, size));
}

/* Most of a trace is its starting tree, which those of one workload share. So the others are kept
 * as what they add to the first. */
static void repack_traces(Results *results)
{
    g_autoptr(GBytes) first = NULL;
    g_autofree char *digest = NULL;
    for (sqlite3_stmt *row = SQL(
             results,
             "SELECT id, digest FROM trace_row WHERE id IN needed_trace AND size <= ? ORDER BY id",
             INTEGER(LARGEST_REPACKED));
         row; row = database_next(results, row)) {
        const int64_t id = row_integer(row);
        g_autoptr(GBytes) file = load_trace_file(results, id);
        if (!file)
            continue;
        repack(results, id, file, first);
        if (first) {
            SQL(results, "INSERT INTO repacked VALUES (?, -1, ?)", INTEGER(id),
                BLOB(digest, strlen(digest)));
        } else {
            first = g_steal_pointer(&file);
            digest = row_text(row, 1);
        }
    }
    database_end_statements(results);
    database_execute(results, swap_sql);
}

bool results_extract_findings(Results *results, const char *path, GError **error)
{
    g_auto(Fd) file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_errno(error, "cannot make %s", path);
    g_autofree char *resolved = path_resolve(path); /* so that it is no URI */
    database_go_private(results);
    database_execute(results, cut_down_sql);
    repack_traces(results);
    SQL(results, "VACUUM INTO ?", TEXT(resolved));
    if (database_check(results, error))
        return (fsync(file) == 0 && file_sync_parent(path)) ||
               fail_errno(error, "cannot sync %s", path);
    unlink(path);
    return false;
}
