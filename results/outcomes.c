/* Storing campaigns, outcomes and findings. */
#include "results/database.h"
#include "util/array.h"

typedef struct {
    int64_t outcome;
    Hash cause;
} Membership;

static void clear_outcome(void *pointer)
{
    OutcomeRow *outcome = pointer;
    g_free(outcome->output);
    g_free(outcome->recipe);
    g_clear_pointer(&outcome->lost, g_array_unref);
}

static void clear_finding(void *finding)
{
    g_free(((FindingRow *)finding)->summary);
}

void queues_init(Results *results)
{
    results->outcomes = ARRAY_NEW(OutcomeRow);
    results->findings = ARRAY_NEW(FindingRow);
    results->memberships = ARRAY_NEW(Membership);
    g_array_set_clear_func(results->outcomes, clear_outcome);
    g_array_set_clear_func(results->findings, clear_finding);
}

void queues_clear(Results *results)
{
    g_array_unref(results->outcomes);
    g_array_unref(results->findings);
    g_array_unref(results->memberships);
}

void results_queue_outcome(Results *results, const OutcomeRow *outcome)
{
    g_array_append_vals(results->outcomes, outcome, 1);
}

void results_queue_finding(Results *results, const FindingRow *finding)
{
    g_array_append_vals(results->findings, finding, 1);
}

void results_queue_membership(Results *results, int64_t outcome, Hash cause)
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

static void save_outcome(Results *results, int64_t campaign, const OutcomeRow *outcome)
{
    char digest[HASH_TEXT_SIZE];
    if (*outcome->id) {
        SQL(results, "UPDATE outcome_row SET trace = ?, cut = ?, recipe = ? WHERE id = ?",
            INTEGER(outcome->trace), INTEGER(outcome->cut), TEXT(outcome->recipe),
            INTEGER(*outcome->id));
        SQL(results, "DELETE FROM lost_run WHERE outcome = ?", INTEGER(*outcome->id));
    } else {
        SQL(results,
            "INSERT INTO outcome_row (campaign, trace, cut, digest, kind, output, recipe) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            INTEGER(campaign), INTEGER(outcome->trace), INTEGER(outcome->cut),
            TEXT(hash_format(outcome->digest, digest)), TEXT(outcome->kind),
            TEXT(outcome->output ?: ""), TEXT(outcome->recipe));
        *outcome->id = sqlite3_last_insert_rowid(results->sqlite);
    }
    if (outcome->lost)
        save_lost(results, *outcome->id, outcome->lost);
    if (outcome->kind && results->unstored)
        store_trace_file(results, results->unstored_id, g_steal_pointer(&results->unstored));
}

static void save_membership(Results *results, Membership membership)
{
    char cause[HASH_TEXT_SIZE];
    /* A finding's smallest outcome stays with it. */
    SQL(results,
        "UPDATE outcome_row SET cause = ? WHERE id = ? AND NOT EXISTS (SELECT 1 FROM "
        "finding_row AS f WHERE f.campaign = outcome_row.campaign AND f.cause = outcome_row.cause "
        "AND f.outcome = outcome_row.id)",
        TEXT(hash_format(membership.cause, cause)), INTEGER(membership.outcome));
}

bool results_save(Results *results, const CampaignRow *campaign, GError **error)
{
    database_begin(results);
    ARRAY_EACH (const OutcomeRow, outcome, results->outcomes)
        save_outcome(results, campaign->id, outcome);
    ARRAY_EACH (const FindingRow, finding, results->findings) {
        char cause[HASH_TEXT_SIZE];
        SQL(results, "REPLACE INTO finding_row VALUES (?, ?, ?, ?, ?)", INTEGER(campaign->id),
            TEXT(hash_format(finding->cause, cause)), INTEGER(*finding->smallest),
            TEXT(finding->kind), TEXT(finding->summary));
        save_membership(results, (Membership){*finding->smallest, finding->cause});
    }
    ARRAY_EACH (const Membership, membership, results->memberships)
        save_membership(results, *membership);
    SQL(results,
        "UPDATE campaign_row SET operations = ?, syncs = ?, states = ?, checker_runs = ?, "
        "failed = ?, exhaustive = ?, seconds = ? WHERE id = ?",
        INTEGER(campaign->operations), INTEGER(campaign->syncs), INTEGER(campaign->states),
        INTEGER(campaign->checker_runs), INTEGER(campaign->failed), INTEGER(campaign->exhaustive),
        REAL(campaign->seconds), INTEGER(campaign->id));
    g_array_set_size(results->outcomes, 0);
    g_array_set_size(results->findings, 0);
    g_array_set_size(results->memberships, 0);
    return database_check(results, error);
}

bool results_remove_campaign(Results *results, int64_t id, GError **error)
{
    database_begin(results);
    SQL(results,
        "DELETE FROM lost_run WHERE outcome IN (SELECT id FROM outcome_row WHERE campaign = ?)",
        INTEGER(id));
    SQL(results, "DELETE FROM outcome_row WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM finding_row WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM campaign_trace WHERE campaign = ?", INTEGER(id));
    SQL(results, "DELETE FROM campaign_row WHERE id = ?", INTEGER(id));
    return database_check(results, error);
}
