/* Storing campaigns, outcomes and findings. */
#include <zstd.h>

#include "results/store/database.h"
#include "results/store/signature.h"
#include "util/array.h"

typedef struct {
    const int64_t *outcome;
    Hash cause;
} Membership;

static void clear_outcome(void *pointer)
{
    OutcomeRow *outcome = pointer;
    g_free(outcome->output);
    g_free(outcome->recipe);
    g_clear_pointer(&outcome->patch, g_bytes_unref);
    g_clear_pointer(&outcome->lost, g_array_unref);
}

static void clear_finding(void *finding)
{
    g_free(((FindingRow *)finding)->summary);
}

void queues_init(Results *results)
{
    results->traces = g_ptr_array_new();
    results->trace_ids = g_hash_table_new(NULL, NULL);
    results->outcomes = ARRAY_NEW(OutcomeRow);
    results->findings = ARRAY_NEW(FindingRow);
    results->memberships = ARRAY_NEW(Membership);
    g_array_set_clear_func(results->outcomes, clear_outcome);
    g_array_set_clear_func(results->findings, clear_finding);
}

void queues_clear(Results *results)
{
    g_ptr_array_unref(results->traces);
    g_hash_table_unref(results->trace_ids);
    g_array_unref(results->outcomes);
    g_array_unref(results->findings);
    g_array_unref(results->memberships);
}

static void empty_queues(Results *results)
{
    g_ptr_array_set_size(results->traces, 0);
    g_array_set_size(results->outcomes, 0);
    g_array_set_size(results->findings, 0);
    g_array_set_size(results->memberships, 0);
}

void results_queue_trace(Results *results, const Trace *trace)
{
    g_ptr_array_add(results->traces, (void *)trace);
}

void results_queue_outcome(Results *results, const OutcomeRow *outcome)
{
    g_array_append_vals(results->outcomes, outcome, 1);
}

void results_queue_finding(Results *results, const FindingRow *finding)
{
    g_array_append_vals(results->findings, finding, 1);
}

void results_queue_membership(Results *results, const int64_t *outcome, Hash cause)
{
    ARRAY_PUSH(results->memberships, Membership, outcome, cause);
}

static void save_lost(Results *results, int64_t outcome, const GArray *lost)
{
    const Seq *seqs = (const Seq *)(void *)lost->data;
    for (guint first = 0, last; first < lost->len; first = last + 1) {
        for (last = first; last + 1 < lost->len && seqs[last + 1] == seqs[last] + 1;)
            last++;
        SQL(results, "INSERT INTO lost_run VALUES (?, ?, ?)", INTEGER(outcome),
            INTEGER(seqs[first]), INTEGER(seqs[last]));
    }
}

static void save_patch(Results *results, int64_t outcome, GBytes *patch)
{
    const size_t room = ZSTD_compressBound(g_bytes_get_size(patch));
    g_autofree void *packed = g_malloc(room);
    const size_t size =
        ZSTD_compress(packed, room, g_bytes_get_data(patch, NULL), g_bytes_get_size(patch), 1);
    if (ZSTD_isError(size))
        database_fail(results, ZSTD_getErrorName(size));
    SQL(results, "UPDATE outcome_row SET patch = ? WHERE id = ?", BLOB(packed, size),
        INTEGER(outcome));
}

static void save_outcome(Results *results, int64_t campaign, const OutcomeRow *outcome)
{
    char digest[HASH_TEXT_SIZE];
    const int64_t trace =
        (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(results->trace_ids, outcome->trace));
    const int64_t parent = outcome->parent ? *outcome->parent : 0;
    if (*outcome->id) {
        SQL(results,
            "UPDATE outcome_row SET parent = ?, trace = ?, cut = ?, recipe = ? WHERE id = ?",
            INTEGER_IF(parent, parent), INTEGER(trace), INTEGER(outcome->cut),
            TEXT(outcome->recipe), INTEGER(*outcome->id));
        SQL(results, "DELETE FROM lost_run WHERE outcome = ?", INTEGER(*outcome->id));
    } else {
        SQL(results,
            "INSERT INTO outcome_row (campaign, trace, cut, digest, kind, output, recipe, parent) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            INTEGER(campaign), INTEGER(trace), INTEGER(outcome->cut),
            TEXT(hash_format(outcome->digest, digest)), TEXT(outcome->kind),
            TEXT(outcome->output ?: ""), TEXT(outcome->recipe), INTEGER_IF(parent, parent));
        *outcome->id = sqlite3_last_insert_rowid(results->sqlite);
    }
    if (outcome->patch)
        save_patch(results, *outcome->id, outcome->patch);
    if (outcome->lost)
        save_lost(results, *outcome->id, outcome->lost);
    if (outcome->kind || outcome->leads_deeper)
        store_trace_file(results, trace, outcome->trace);
}

static void save_membership(Results *results, Membership membership)
{
    char cause[HASH_TEXT_SIZE];
    /* A finding's smallest outcome stays with it. */
    SQL(results,
        "UPDATE outcome_row SET cause = ? WHERE id = ? AND NOT EXISTS (SELECT 1 FROM "
        "finding_row AS f WHERE f.campaign = outcome_row.campaign AND f.cause = outcome_row.cause "
        "AND f.outcome = outcome_row.id)",
        TEXT(hash_format(membership.cause, cause)), INTEGER(*membership.outcome));
}

static int64_t add_campaign(Results *results, const CampaignRow *campaign)
{
    g_autofree char *here = campaign->argument ? getcwd(NULL, 0) : NULL;
    g_autofree char *seal = campaign->argument ? seal_checker(campaign->checker, campaign->argument,
                                                              campaign->directory, here)
                                               : NULL;
    char identity[HASH_TEXT_SIZE];
    g_autofree char *unique = campaign->shards > 1 ? NULL : g_uuid_string_random();
    SQL(results,
        "INSERT INTO campaign_row (identity, workload, policy, model, seed, sector, checker, "
        "argument, "
        "directory, working_directory, timeout_us, seal, dropped_syncs, shards) VALUES (?, ?, ?, "
        "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        TEXT(unique ?: hash_format(campaign->identity, identity)), TEXT(campaign->workload),
        TEXT(campaign->policy), TEXT(campaign->model), INTEGER(campaign->seed),
        INTEGER(campaign->sector), TEXT(campaign->checker), TEXT(campaign->argument),
        TEXT(campaign->directory), TEXT(here), INTEGER(campaign->timeout), TEXT(seal),
        TEXT(campaign->dropped_syncs), INTEGER(campaign->shards));
    return sqlite3_last_insert_rowid(results->sqlite);
}

bool results_save(Results *results, CampaignRow *campaign, GError **error)
{
    if (campaign->is_unsaveable) {
        empty_queues(results);
        return fail(error, "%s lacks a part of the campaign", results->path);
    }
    database_begin(results);
    if (!campaign->id)
        campaign->id = add_campaign(results, campaign);
    for (guint i = 0; i < results->traces->len; i++) {
        const int64_t id = store_trace(results, results->traces->pdata[i]);
        g_hash_table_insert(results->trace_ids, results->traces->pdata[i], GSIZE_TO_POINTER(id));
        SQL(results, "INSERT OR IGNORE INTO campaign_trace VALUES (?, ?)", INTEGER(campaign->id),
            INTEGER(id));
    }
    ARRAY_EACH (const OutcomeRow, outcome, results->outcomes)
        save_outcome(results, campaign->id, outcome);
    ARRAY_EACH (const FindingRow, finding, results->findings) {
        char cause[HASH_TEXT_SIZE];
        SQL(results, "REPLACE INTO finding_row VALUES (?, ?, ?, ?, ?, ?)", INTEGER(campaign->id),
            TEXT(hash_format(finding->cause, cause)), INTEGER(*finding->smallest),
            TEXT(finding->kind), TEXT(finding->summary), INTEGER(finding->size));
        save_membership(results, (Membership){finding->smallest, finding->cause});
    }
    ARRAY_EACH (const Membership, membership, results->memberships)
        save_membership(results, *membership);
    SQL(results,
        "UPDATE campaign_row SET operations = ?, syncs = ?, states = ?, failed = ? WHERE id = ?",
        INTEGER(campaign->operations), INTEGER(campaign->syncs), INTEGER(campaign->states),
        INTEGER(campaign->failed), INTEGER(campaign->id));
    SQL(results, "REPLACE INTO campaign_shard VALUES (?, ?, ?, ?, ?)", INTEGER(campaign->id),
        INTEGER(campaign->shard), INTEGER(campaign->checker_runs), INTEGER(campaign->exhaustive),
        REAL(campaign->seconds));
    empty_queues(results);
    campaign->is_unsaveable = !database_check(results, error);
    return !campaign->is_unsaveable;
}

void results_abandon(Results *results, const CampaignRow *campaign)
{
    const int64_t id = campaign->id;
    empty_queues(results);
    if (!id)
        return;
    database_begin(results);
    SQL(results,
        "DELETE FROM lost_run WHERE outcome IN (SELECT id FROM outcome_row WHERE campaign = ?)",
        INTEGER(id));
    SQL(results, "DELETE FROM outcome_row WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM finding_row WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM campaign_shard WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM campaign_trace WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM campaign_row WHERE id = ?", INTEGER(id));
    database_check(results, NULL);
}
