/* A results file cut down to its findings. */
#include <fcntl.h>

#include "results/store/database.h"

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
    "DELETE FROM trace_chunk WHERE trace NOT IN needed_trace;"
    "DELETE FROM operation_row WHERE trace NOT IN needed_trace;";

bool results_extract_findings(Results *results, const char *path, GError **error)
{
    g_auto(Fd) file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_errno(error, "cannot make %s", path);
    g_autofree char *resolved = path_resolve(path); /* so that it is no URI */
    database_go_private(results);
    database_execute(results, cut_down_sql);
    SQL(results, "VACUUM INTO ?", TEXT(resolved));
    if (database_check(results, error))
        return (fsync(file) == 0 && file_sync_parent(path)) ||
               fail_errno(error, "cannot sync %s", path);
    unlink(path);
    return false;
}
