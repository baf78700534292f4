#include "results/store/database.h"
#include "util/array.h"
#include "util/embed.h"

EMBED_TEXT(merge_sql, "results/store/merge.sql");

/* Shards join a campaign of their identity only if it has no other run of theirs. Such a run may
 * have had another checker in ways that no identity shows, so its verdicts cannot stand in. They
 * join the campaign that has one of them already, or else the latest. 0 if there is none to join.
 */
static int64_t find_campaign(Results *results, int64_t old)
{
    return row_integer(SQL(
        results,
        "WITH own AS (SELECT shard, run FROM source.campaign_shard WHERE campaign = ?1), "
        "alike AS (SELECT id FROM main.campaign_row WHERE identity = "
        "  (SELECT identity FROM source.campaign_row WHERE id = ?1)), "
        "scored AS (SELECT id, total(own.run = m.run) AS same, total(own.run != m.run) AS other "
        "  FROM alike LEFT JOIN main.campaign_shard AS m ON campaign = id "
        "  LEFT JOIN own ON own.shard = m.shard GROUP BY id) "
        "SELECT id FROM scored WHERE NOT other AND (same OR id = (SELECT max(id) FROM alike)) "
        "ORDER BY same DESC",
        INTEGER(old)));
}

static void map_campaign(Results *results, int64_t old)
{
    int64_t id = find_campaign(results, old);
    if (!id) {
        SQL(results,
            "INSERT INTO main.campaign_row SELECT NULL, identity, started, workload, policy, "
            "model, "
            "seed, sector, checker, argument, directory, working_directory, timeout_us, seal, "
            "dropped_syncs, shards, operations, syncs, 0, 0, shares_network, has_garbage, lineage "
            "FROM source.campaign_row WHERE id = ?",
            INTEGER(old));
        id = sqlite3_last_insert_rowid(results->sqlite);
    }
    SQL(results, "INSERT INTO campaign_map VALUES (?, ?)", INTEGER(old), INTEGER(id));
    SQL(results,
        "INSERT INTO main.campaign_shard SELECT ?, shard, checker_runs, exhaustive, seconds, run, "
        "complete_to "
        "FROM source.campaign_shard WHERE campaign = ? "
        "ON CONFLICT DO UPDATE SET checker_runs = max(checker_runs, excluded.checker_runs), "
        "exhaustive = max(exhaustive, excluded.exhaustive), seconds = max(seconds, "
        "excluded.seconds), complete_to = max(complete_to, excluded.complete_to)",
        INTEGER(id), INTEGER(old));
}

static void merge_attached(Results *results)
{
    database_begin(results);
    database_execute(
        results, "CREATE TEMP TABLE campaign_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL)");
    g_autoptr(GArray) campaigns = ARRAY_NEW(int64_t);
    for (sqlite3_stmt *row = SQL(results, "SELECT id FROM source.campaigns ORDER BY id"); row;
         row = database_next(results, row))
        ARRAY_PUSH(campaigns, int64_t, row_integer(row));
    ARRAY_EACH (const int64_t, old, campaigns)
        map_campaign(results, *old);
    database_end_statements(results);
    database_execute(results, merge_sql);
}

bool results_merge(Results *results, const char *path, GError **error)
{
    g_autofree char *resolved = path_resolve(path);
    g_autofree char *own_path = path_resolve(results->path);
    if (strcmp(resolved, own_path) == 0)
        return true;
    g_autoptr(Results) source = results_open(path, RESULTS_EXISTING, error);
    if (!source)
        return false;
    /* A copy: it is in today's format, and the source is neither locked for long nor changed. */
    database_execute(results, "ATTACH '' AS source");
    database_copy(source, results->sqlite, "source");
    bool ok = database_check(source, error);
    if (ok) {
        merge_attached(results);
        ok = database_check(results, error);
        if (!ok)
            g_prefix_error(error, "cannot merge %s into ", path);
    }
    database_execute(results, "DETACH source");
    return database_check(results, ok ? error : NULL) && ok;
}
