#include "cli/results/summary.h"

#include <stdio.h>

#include "cli/cli.h"
#include "results/explain/explain.h"
#include "util/array.h"
#include "util/text.h"

enum { SHOWN_FINDINGS = 30 };

#define ALL_IDS "SELECT id FROM campaigns"

bool print_campaigns(Results *results, const char *ids, Format format, GError **error)
{
    /* Programs get the view as it is. */
    const char *columns = format != FORMAT_TABLE ? "*"
                                                 : "id AS campaign, model, operations, syncs, "
                                                   "states, checker_runs, failed, " COVERAGE_SQL
                                                   " AS search, seconds";
    const char *labels = format != FORMAT_TABLE || ids
                             ? ""
                             : ", CASE WHEN length(workload) > 50 THEN substr(workload, 1, 47) || "
                               "'...' ELSE workload END "
                               "|| coalesce(', ' || policy, '') AS workload";
    g_autofree char *sql = g_strdup_printf(
        "SELECT %s%s FROM campaigns WHERE id IN (%s) ORDER BY id", columns, labels, ids ?: ALL_IDS);
    return results_print(results, sql, format, NULL, error);
}

static bool print_some_findings(Results *results, const char *ids, const char *condition,
                                GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT finding, campaign, harm, states, iif(filesystems = '', 'none', filesystems) || "
        "CASE confirmed WHEN 1 THEN ', confirmed' WHEN 0 THEN ', not confirmed' ELSE '' END "
        "AS filesystems, summary, symptom FROM findings JOIN triage ON finding = id "
        "WHERE campaign IN (%s) AND %s ORDER BY place LIMIT %d",
        ids ?: ALL_IDS, condition, SHOWN_FINDINGS);
    g_autofree char *gaps = g_strdup_printf("SELECT DISTINCT gap AS \"what the recording does not "
                                            "cover\" FROM gaps WHERE campaign IN (%s)",
                                            ids ?: ALL_IDS);
    uint64_t rows;
    if (!results_print(results, gaps, FORMAT_TABLE, &rows, error) ||
        !results_print(results, sql, FORMAT_TABLE, &rows, error))
        return false;
    g_autofree char *db = results_db_option(results_path(results));
    if (rows == SHOWN_FINDINGS)
        printf("\nThe list is cut short: `powercut query 'SELECT * FROM findings'%s` has all.", db);
    if (rows)
        printf("\n`powercut show FINDING%s` explains one.\n", db);
    return true;
}

bool print_findings(Results *results, const char *ids, GError **error)
{
    return print_some_findings(results, ids, "true", error);
}

bool print_new_findings(Results *results, const char *ids, GError **error)
{
    return print_some_findings(results, ids, "is_new", error);
}

bool print_overview(Results *results, Format format, GError **error)
{
    return print_campaigns(results, NULL, format, error) &&
           (format != FORMAT_TABLE || print_findings(results, NULL, error));
}

void print_explanation(Reconstruction *rebuilt, const char *results_path, bool is_full)
{
    g_autoptr(GArray) paragraphs = explain(rebuilt, results_path, is_full);
    ARRAY_EACH (const Paragraph, paragraph, paragraphs)
        for (guint i = 0; i < paragraph->lines->len; i++)
            printf("%-9s %s\n", i ? "" : paragraph->title,
                   (const char *)paragraph->lines->pdata[i]);
}

Reconstruction *load_typed_outcome(const char *db, const char *id, GError **error)
{
    uint64_t number;
    if (!cli_count("ID", id + (*id == '#'), 1, INT64_MAX, &number, error))
        return NULL;
    g_autoptr(Results) results = results_open(db, RESULTS_EXISTING, error);
    return results ? reconstruction_load(results, (int64_t)number, error) : NULL;
}
