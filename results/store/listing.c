#include "results/store/listing.h"

#include "results/store/database.h"
#include "util/text.h"

#define SHORT_WORKLOAD                                                                             \
    "iif(length(workload) > 160, substr(workload, 1, 157) || '...', workload) AS workload"

#define NOTE(name)                                                                                 \
    "(SELECT value FROM campaign_note WHERE campaign = firsts.id AND name = '" name "') AS " name  \
    ", "
#define NOTES                                                                                      \
    NOTE("version")                                                                                \
    NOTE("settings") NOTE("role") NOTE("look") NOTE("baseline") NOTE("new") NOTE("mended")

static json_t *read_cell(sqlite3_stmt *row, int column)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
        return json_null();
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(row, column));
    default: {
        g_autofree char *bytes = row_text(row, column);
        g_autofree char *text = text_escape(bytes ?: "", -1, ESCAPE_ONE_LINE);
        return json_string(text);
    }
    }
}

static json_t *read_rows(Results *results, sqlite3_stmt *row, GError **error)
{
    g_autoptr(json_t) rows = json_array();
    for (; row; row = database_next(results, row)) {
        json_t *object = json_object();
        for (int i = 0; i < sqlite3_column_count(row); i++)
            json_object_set_new(object, sqlite3_column_name(row, i), read_cell(row, i));
        json_array_append_new(rows, object);
    }
    return database_check(results, error) ? g_steal_pointer(&rows) : NULL;
}

json_t *results_list_campaigns(Results *results, GError **error)
{
    static const char sql[] =
        "WITH firsts AS (SELECT *, min(id) OVER (PARTITION BY workload) AS of_workload, "
        "  min(id) OVER (PARTITION BY workload, policy) AS of_policy, "
        "  min(id) OVER (PARTITION BY model) AS of_model FROM campaigns) "
        "SELECT id, started, " SHORT_WORKLOAD ", policy, model, seed, operations, syncs, states, "
        "  checker_runs, failed, exhaustive, seconds, complete_to, "
        "  " COVERAGE_SQL " AS coverage, "
        "  (SELECT group_concat(gap, '; ') FROM gaps WHERE campaign = id) AS gaps, " NOTES
        "  dense_rank() OVER (ORDER BY of_workload, of_policy) AS line, "
        "  dense_rank() OVER (ORDER BY of_model) AS \"column\" "
        "FROM firsts ORDER BY id";
    return read_rows(results, SQL(results, sql), error);
}

json_t *results_list_findings(Results *results, uint64_t limit, GError **error)
{
    static const char sql[] =
        "WITH ranked AS (SELECT f.*, " SHORT_WORKLOAD
        ", policy, model, operations, harm, filesystems, "
        "  c.id IN (SELECT campaign FROM campaign_note WHERE name = 'role') AS is_baseline, "
        "  row_number() OVER (PARTITION BY campaign ORDER BY t.place) AS place "
        "  FROM findings AS f JOIN triage AS t ON finding = f.id JOIN campaigns AS c ON c.id = "
        "f.campaign) "
        "SELECT * FROM (SELECT *, row_number() OVER turns AS turn, "
        "  sum(operations) OVER turns AS operations_so_far, count(*) OVER () AS total "
        "  FROM ranked WINDOW turns AS (ORDER BY place, campaign)) "
        "WHERE turn <= ? ORDER BY campaign, place";
    return read_rows(results, SQL(results, sql, INTEGER(limit)), error);
}
