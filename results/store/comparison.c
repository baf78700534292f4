#include "results/store/comparison.h"

#include "results/store/database.h"
#include "util/array.h"
#include "util/text.h"

bool results_note(Results *results, int64_t campaign, const char *name, const char *value,
                  GError **error)
{
    database_begin(results);
    SQL(results, "REPLACE INTO campaign_note VALUES (?, ?, ?)", INTEGER(campaign), TEXT(name),
        TEXT(value));
    return database_check(results, error);
}

char *loss_pattern(const char *op, const char *path, const char *new_path)
{
    g_autofree char *text = g_strjoin(" ", op, path, new_path, NULL);
    return text_fold_numbers(text);
}

static void cause_clear(void *pointer)
{
    Cause *cause = pointer;
    g_free(cause->symptom);
    g_hash_table_unref(cause->losses);
}

GArray *causes_new(void)
{
    GArray *causes = ARRAY_NEW(Cause);
    g_array_set_clear_func(causes, cause_clear);
    return causes;
}

static GHashTable *load_losses(Results *results, int64_t outcome)
{
    GHashTable *losses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (sqlite3_stmt *row = SQL(results, "SELECT op, path, new_path FROM lost WHERE outcome = ?",
                                 INTEGER(outcome));
         row; row = database_next(results, row))
        g_hash_table_add(losses, loss_pattern((const char *)sqlite3_column_text(row, 0),
                                              (const char *)sqlite3_column_text(row, 1),
                                              (const char *)sqlite3_column_text(row, 2)));
    return losses;
}

bool results_add_causes(Results *results, int64_t campaign, GArray *causes, GError **error)
{
    for (sqlite3_stmt *row =
             SQL(results, "SELECT id, symptom FROM findings WHERE campaign = ?", INTEGER(campaign));
         row; row = database_next(results, row))
        ARRAY_PUSH(causes, Cause, .id = row_integer(row), .symptom = row_text(row, 1),
                   .losses = load_losses(results, row_integer(row)));
    return database_check(results, error);
}

bool results_mark_novelty(Results *results, int64_t finding, bool is_new, GError **error)
{
    database_begin(results);
    SQL(results,
        "REPLACE INTO finding_novelty SELECT campaign, cause, ? FROM outcome_row WHERE id = ?",
        INTEGER(is_new), INTEGER(finding));
    return database_check(results, error);
}
