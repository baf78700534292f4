#include "results/store/resumption.h"

#include "results/store/database.h"
#include "util/array.h"

static void load_outcomes(Results *results, Resumption *earlier, GArray *outcome_ids)
{
    earlier->outcomes = ARRAY_NEW(EarlierOutcome);
    earlier->recipes = g_string_chunk_new(1 << 16);
    for (sqlite3_stmt *row =
             SQL(results,
                 "SELECT id, cut, recipe, symptom, EXISTS (SELECT 1 FROM finding_row AS f "
                 "  WHERE f.campaign = o.campaign AND f.cause = o.cause) "
                 "FROM outcome_row AS o WHERE campaign = ? ORDER BY id",
                 INTEGER(earlier->id));
         row; row = database_next(results, row)) {
        g_autofree char *recipe = row_text(row, 2);
        g_autofree char *symptom = row_text(row, 3);
        ARRAY_PUSH(outcome_ids, int64_t, row_integer(row));
        ARRAY_PUSH(earlier->outcomes, EarlierOutcome, .cut = sqlite3_column_int(row, 1),
                   .recipe = g_string_chunk_insert(earlier->recipes, recipe ?: ""),
                   .symptom = g_intern_string(symptom), .has_finding = sqlite3_column_int(row, 4));
        earlier->totals.states++;
        earlier->totals.failed += symptom != NULL;
    }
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
