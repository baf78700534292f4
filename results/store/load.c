/* Reading an outcome back, from a file that anyone may have written. */
#include <sys/stat.h>
#include <zstd.h>

#include "results/store/database.h"
#include "results/store/signature.h"
#include "util/array.h"

enum { BUFFER_SIZE = 1 << 20, MAX_PATCH = 1 << 30 };

/* False if the results do not hold the file. `prefix` may be NULL. */
static bool unpack_trace(Results *results, int64_t id, GBytes *prefix, Fd into)
{
    const uint64_t size =
        (uint64_t)row_integer(SQL(results, "SELECT size FROM trace_row WHERE id = ?", INTEGER(id)));
    sqlite3_stmt *row =
        SQL(results,
            "SELECT bytes FROM trace_chunk WHERE trace = ? AND position >= 0 ORDER BY position",
            INTEGER(id));
    if (!row)
        return false;
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    if (prefix)
        ZSTD_DCtx_refPrefix(zstd, g_bytes_get_data(prefix, NULL), g_bytes_get_size(prefix));
    g_autofree uint8_t *buffer = g_malloc(BUFFER_SIZE);
    uint64_t done = 0;
    for (; row; row = database_next(results, row)) {
        ZSTD_inBuffer input = {sqlite3_column_blob(row, 0), (size_t)sqlite3_column_bytes(row, 0),
                               0};
        for (bool is_full = true; !results->error && (is_full || input.pos < input.size);) {
            ZSTD_outBuffer output = {buffer, BUFFER_SIZE, 0};
            if (ZSTD_isError(ZSTD_decompressStream(zstd, &output, &input)) ||
                output.pos > size - done)
                database_fail(results, "damaged: its copy of the trace does not unpack");
            else if (!bytes_are_zero(buffer, output.pos) &&
                     !file_write_at(into, buffer, output.pos, done))
                error_set(&results->error, errno, "cannot unpack the trace in %s", g_get_tmp_dir());
            done += output.pos;
            is_full = output.pos == output.size;
        }
    }
    if (done != size || ftruncate(into, (off_t)size) != 0)
        database_fail(results, "damaged: its copy of the trace is cut short");
    ZSTD_freeDCtx(zstd);
    return true;
}

static GBytes *unpack_to_bytes(Results *results, int64_t id, GBytes *prefix)
{
    g_auto(Fd) scratch = results->error ? -1 : file_open_scratch(&results->error);
    if (scratch < 0 || !unpack_trace(results, id, prefix, scratch) || results->error)
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(scratch, false, &results->error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

/* NULL if its stream has none. */
static GBytes *load_prefix(Results *results, int64_t id)
{
    sqlite3_stmt *row =
        SQL(results,
            "SELECT id FROM trace_chunk JOIN trace_row ON digest = CAST(bytes AS TEXT) "
            "WHERE trace = ? AND position = -1",
            INTEGER(id));
    return row ? unpack_to_bytes(results, row_integer(row), NULL) : NULL;
}

GBytes *load_trace_file(Results *results, int64_t id)
{
    g_autoptr(GBytes) prefix = load_prefix(results, id);
    return unpack_to_bytes(results, id, prefix);
}

static Trace *load_trace(Results *results, int64_t id, const Tree *base, GError **error)
{
    g_auto(Fd) scratch = file_open_scratch(error);
    if (scratch < 0)
        return NULL;
    sqlite3_stmt *row =
        SQL(results, "SELECT digest, path FROM trace_row WHERE id = ?", INTEGER(id));
    if (!row)
        database_fail(results, "damaged: the outcome has no trace");
    g_autofree char *digest = row ? row_text(row, 0) : NULL;
    g_autofree char *path = row ? row_text(row, 1) : NULL;
    g_autoptr(GBytes) prefix = load_prefix(results, id);
    const bool is_stored = unpack_trace(results, id, prefix, scratch);
    if (!database_check(results, error))
        return NULL;
    g_autoptr(Trace) trace = is_stored ? trace_open_fd(scratch, results->path, base, error)
                                       : trace_open(path ?: "", NULL);
    char found[HASH_TEXT_SIZE];
    if (trace && g_strcmp0(digest, hash_format(trace->id, found)) == 0)
        return g_steal_pointer(&trace);
    if (!is_stored)
        error_set(error, 0,
                  "nothing failed on this large trace, so %s has no copy of it, and %s is "
                  "gone or has changed",
                  results->path, path ?: "the recording");
    else if (trace)
        error_set(error, 0, "%s: damaged: its copy of the trace is another one", results->path);
    return NULL;
}

static GBytes *load_patch(Results *results, int64_t outcome)
{
    sqlite3_stmt *row =
        SQL(results, "SELECT patch FROM outcome_row WHERE id = ? AND patch IS NOT NULL",
            INTEGER(outcome));
    if (!row)
        return NULL;
    const void *packed = sqlite3_column_blob(row, 0);
    const size_t packed_size = (size_t)sqlite3_column_bytes(row, 0);
    const unsigned long long size = ZSTD_getFrameContentSize(packed, packed_size);
    g_autofree void *bytes = size <= MAX_PATCH ? g_try_malloc(size + 1) : NULL;
    if (bytes && ZSTD_decompress(bytes, size, packed, packed_size) == size)
        return g_bytes_new_take(g_steal_pointer(&bytes), size);
    database_fail(results,
                  "damaged: the outcome's state does not unpack, or is over the limit of 1 GiB");
    return NULL;
}

static GPtrArray *load_passing_outputs(Results *results, int64_t campaign)
{
    GPtrArray *outputs = g_ptr_array_new_with_free_func(g_free);
    for (sqlite3_stmt *row = SQL(results,
                                 "SELECT output FROM outcome_row WHERE campaign = ? AND cause IS "
                                 "NULL AND kind IS NULL LIMIT 20",
                                 INTEGER(campaign));
         row; row = database_next(results, row))
        g_ptr_array_add(outputs, row_text(row, 0));
    return outputs;
}

static bool is_signed_by_us(const Results *results, const StoredOutcome *outcome,
                            const char *signature)
{
    struct stat status;
    g_autofree char *ours = outcome->argument && signature
                                ? sign_checker(outcome->checker, outcome->argument,
                                               outcome->directory, outcome->working_directory)
                                : NULL;
    return ours && strcmp(ours, signature) == 0 && stat(results->path, &status) == 0 &&
           status.st_uid == geteuid();
}

int64_t results_parent_of(Results *results, int64_t id)
{
    return row_integer(SQL(results, "SELECT parent FROM outcome_row WHERE id = ?", INTEGER(id)));
}

StoredOutcome *results_load_outcome(Results *results, int64_t id, const Tree *base, GError **error)
{
    sqlite3_stmt *row = SQL(
        results,
        "SELECT o.trace, o.campaign, f.outcome, "
        "(SELECT count(*) FROM outcome_row WHERE campaign = o.campaign AND cause = o.cause), "
        "cut, sector, timeout_us, shares_network, coalesce(confirmed, -1), seal, digest, o.kind, "
        "output, recipe, workload, policy, model, checker, argument, directory, working_directory, "
        "dropped_syncs, symptom, (SELECT harm FROM triage WHERE finding = f.outcome), noise, "
        "has_garbage "
        "FROM outcome_row AS o JOIN campaign_row AS c ON c.id = o.campaign "
        "LEFT JOIN finding_row AS f ON f.campaign = o.campaign AND f.cause = o.cause "
        "WHERE o.id = ?",
        INTEGER(id));
    if (!row) {
        if (database_check(results, error))
            error_set(error, 0,
                      "%s has no outcome %" G_GINT64_FORMAT "; `powercut query` lists the findings",
                      results->path, id);
        return NULL;
    }
    g_autoptr(StoredOutcome) outcome = g_new(StoredOutcome, 1);
    *outcome = (StoredOutcome){
        .id = id,
        .campaign = sqlite3_column_int64(row, 1),
        .finding = sqlite3_column_int64(row, 2),
        .finding_states = sqlite3_column_int64(row, 3),
        .cut = sqlite3_column_int(row, 4),
        .sector = (uint32_t)sqlite3_column_int(row, 5),
        .timeout = sqlite3_column_int64(row, 6),
        .shares_network = sqlite3_column_int(row, 7),
        .confirmed = CLAMP(sqlite3_column_int(row, 8), CONFIRMED_UNTRIED, CONFIRMED_YES),
    };
    g_autofree char *signature = row_text(row, 9);
    char **texts[] = {&outcome->digest,
                      &outcome->kind,
                      &outcome->output,
                      &outcome->recipe,
                      &outcome->workload,
                      &outcome->policy,
                      &outcome->model,
                      &outcome->checker,
                      &outcome->argument,
                      &outcome->directory,
                      &outcome->working_directory,
                      &outcome->dropped_syncs,
                      &outcome->symptom,
                      &outcome->harm,
                      &outcome->noise};
    for (int i = 0; i < (int)G_N_ELEMENTS(texts); i++)
        *texts[i] = row_text(row, 10 + i);
    outcome->has_garbage = sqlite3_column_int(row, 10 + G_N_ELEMENTS(texts));
    if (!outcome->digest || !outcome->output || !outcome->recipe || !outcome->workload ||
        !outcome->model || !outcome->checker || outcome->sector < MIN_SECTOR ||
        outcome->sector > MAX_WRITE || outcome->timeout <= 0 ||
        outcome->timeout > 400 * G_TIME_SPAN_DAY)
        database_fail(results, "damaged: the outcome is incomplete");
    outcome->is_ours = is_signed_by_us(results, outcome, signature);
    outcome->passing_outputs = load_passing_outputs(results, outcome->campaign);
    outcome->patch = load_patch(results, id);
    outcome->trace = load_trace(results, row_integer(row), base, error);
    return outcome->trace ? g_steal_pointer(&outcome) : NULL;
}

void stored_outcome_free(StoredOutcome *outcome)
{
    char *texts[] = {outcome->digest,
                     outcome->kind,
                     outcome->output,
                     outcome->recipe,
                     outcome->workload,
                     outcome->policy,
                     outcome->model,
                     outcome->checker,
                     outcome->argument,
                     outcome->directory,
                     outcome->working_directory,
                     outcome->dropped_syncs,
                     outcome->symptom,
                     outcome->harm,
                     outcome->noise};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_clear_pointer(&outcome->passing_outputs, g_ptr_array_unref);
    g_clear_pointer(&outcome->patch, g_bytes_unref);
    g_clear_pointer(&outcome->trace, trace_free);
    g_free(outcome);
}

bool results_rarest_finding(Results *results, const char *ids, int64_t *id, GError **error)
{
    g_autofree char *list = g_strdup_printf("[%s]", ids);
    *id = row_integer(SQL(
        results,
        "WITH own AS (SELECT * FROM campaigns WHERE id IN (SELECT value FROM json_each(?))) "
        "SELECT f.id FROM findings AS f JOIN own AS c ON c.id = f.campaign "
        "ORDER BY (SELECT sum(failed > 0) FROM own WHERE policy = c.policy), f.states DESC, f.id",
        TEXT(list)));
    return database_check(results, error);
}

GArray *results_findings_of(Results *results, int64_t campaign, GError **error)
{
    g_autoptr(GArray) ids = ARRAY_NEW(int64_t);
    for (sqlite3_stmt *row = SQL(results,
                                 "SELECT id FROM findings JOIN triage ON finding = id WHERE "
                                 "campaign = ? ORDER BY place",
                                 INTEGER(campaign));
         row; row = database_next(results, row))
        ARRAY_PUSH(ids, int64_t, row_integer(row));
    return database_check(results, error) ? g_steal_pointer(&ids) : NULL;
}
