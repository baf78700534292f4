#include "results/store/resumption.h"

#include "results/store/database.h"
#include "util/array.h"

/* Its own trace is stored before that of any recovery. */
#define IS_OF_WORKLOAD                                                                             \
    "o.trace = (SELECT min(trace) FROM campaign_trace WHERE campaign = o.campaign)"

static void load_outcomes(Results *results, Resumption *earlier, GArray *outcome_ids)
{
    earlier->outcomes = ARRAY_NEW(EarlierOutcome);
    earlier->recipes = g_string_chunk_new(1 << 16);
    for (sqlite3_stmt *row = SQL(
             results,
             "SELECT id, cut, iif(patch IS NULL AND " IS_OF_WORKLOAD ", recipe, NULL), symptom, "
             "EXISTS (SELECT 1 FROM finding_row AS f "
             "  WHERE f.campaign = o.campaign AND f.cause = o.cause), digest, "
             "id IN (SELECT parent FROM outcome_row WHERE campaign = ?1 AND parent NOT NULL) "
             "FROM outcome_row AS o WHERE campaign = ?1 ORDER BY id",
             INTEGER(earlier->id));
         row; row = database_next(results, row)) {
        g_autofree char *recipe = row_text(row, 2);
        g_autofree char *symptom = row_text(row, 3);
        g_autofree char *digest = row_text(row, 5);
        ARRAY_PUSH(outcome_ids, int64_t, row_integer(row));
        ARRAY_PUSH(earlier->outcomes, EarlierOutcome, .cut = sqlite3_column_int(row, 1),
                   .recipe = recipe ? g_string_chunk_insert(earlier->recipes, recipe) : NULL,
                   .digest = hash_parse(digest ?: ""), .symptom = g_intern_string(symptom),
                   .has_finding = sqlite3_column_int(row, 4),
                   .is_parent = sqlite3_column_int(row, 6));
        earlier->totals.states++;
        earlier->totals.failed += symptom != NULL;
    }
}

/* One of the campaign's outcomes on its workload's trace; 0 if it has none. */
static int64_t first_outcome_of(Results *results, int64_t campaign)
{
    return row_integer(SQL(results,
                           "SELECT id FROM outcome_row AS o WHERE campaign = ? AND " IS_OF_WORKLOAD,
                           INTEGER(campaign)));
}

static StoredOutcome *load_origin(Results *results, int64_t outcome, GError **error)
{
    StoredOutcome *origin = results_load_outcome(results, outcome, NULL, error);
    if (!origin)
        g_prefix_error(error, "--resume: ");
    return origin;
}

static void announce(const StoredOutcome *origin)
{
    note("--resume goes on with what was recorded for campaign %" G_GINT64_FORMAT,
         origin->campaign);
}

bool results_find_recording(Results *results, const char *workload, const char *directory,
                            const CheckerSpec *checker, Trace **trace, GError **error)
{
    g_autoptr(GArray) campaigns = ARRAY_NEW(int64_t);
    for (sqlite3_stmt *row = SQL(results,
                                 "SELECT id FROM campaign_row WHERE workload = ? AND checker = ? "
                                 "AND argument IS ? AND dropped_syncs IS NULL ORDER BY id DESC",
                                 TEXT(workload), TEXT(checker->type), TEXT(checker->argument));
         row; row = database_next(results, row))
        ARRAY_PUSH(campaigns, int64_t, row_integer(row));
    ARRAY_EACH (const int64_t, campaign, campaigns) {
        const int64_t outcome = first_outcome_of(results, *campaign);
        g_autoptr(StoredOutcome) origin = outcome ? load_origin(results, outcome, error) : NULL;
        if (outcome && !origin)
            return false;
        if (origin && strcmp(origin->trace->directory, directory) == 0) {
            announce(origin);
            *trace = g_steal_pointer(&origin->trace);
            break;
        }
    }
    return database_check(results, error);
}

bool resumption_recall(Results *results, Resumption *earlier, CampaignOptions *options,
                       GPtrArray *traces, GError **error)
{
    const int64_t outcome = first_outcome_of(results, earlier->id);
    if (!earlier->outcomes->len) {
        earlier->id = 0;
        return database_check(results, error);
    }
    const StoredOutcome *origin = earlier->origin = load_origin(results, outcome, error);
    if (!origin)
        return false;
    if (g_strcmp0(origin->argument, options->checker.argument) != 0 && !origin->is_ours)
        return fail(error,
                    "--resume: campaign %" G_GINT64_FORMAT
                    " was not run by you on this machine, so "
                    "its commands are not trusted",
                    earlier->id);
    announce(origin);
    options->checker.argument = origin->argument;
    traces->pdata[0] = origin->trace;
    return true;
}

bool resumption_load(Results *results, const char *lineage, Resumption *earlier,
                     GArray *outcome_ids, GError **error)
{
    /* One that other shards have been merged into is no longer any one shard's. */
    sqlite3_stmt *row =
        SQL(results,
            "SELECT id, run, operations, syncs, checker_runs, exhaustive, complete_to, seconds "
            "FROM campaign_row JOIN campaign_shard ON campaign = id WHERE lineage = ? "
            "GROUP BY id HAVING count(*) = 1 ORDER BY id DESC",
            TEXT(lineage));
    if (row) {
        *earlier = (Resumption){.id = row_integer(row),
                                .run = row_text(row, 1),
                                .totals = {.operations = (uint64_t)sqlite3_column_int64(row, 2),
                                           .syncs = (uint64_t)sqlite3_column_int64(row, 3),
                                           .checker_runs = (uint64_t)sqlite3_column_int64(row, 4),
                                           .exhaustive = sqlite3_column_int(row, 5),
                                           .complete_to = CLAMP(sqlite3_column_int(row, 6),
                                                                COMPLETE_TO_NONE, MAX_OPERATIONS),
                                           .seconds = sqlite3_column_double(row, 7)}};
        load_outcomes(results, earlier, outcome_ids);
    } else if (!results->error) {
        note("--resume: %s has no campaign of this trace, model and checker, so one begins",
             results->path);
    }
    return database_check(results, error);
}

void resumption_clear(Resumption *earlier)
{
    g_free(earlier->run);
    g_clear_pointer(&earlier->origin, stored_outcome_free);
    g_clear_pointer(&earlier->outcomes, g_array_unref);
    g_clear_pointer(&earlier->recipes, g_string_chunk_free);
}

void resumption_undo(Results *results, int64_t campaign, int64_t last_earlier_id)
{
    static const char *const deletions[] = {
        "DELETE FROM lost_run WHERE outcome IN (SELECT id FROM outcome_row WHERE campaign = ? AND "
        "id > ?)",
        "DELETE FROM outcome_row WHERE campaign = ? AND id > ?",
        "DELETE FROM finding_row WHERE campaign = ? AND outcome > ?",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(deletions); i++)
        SQL(results, deletions[i], INTEGER(campaign), INTEGER(last_earlier_id));
}
