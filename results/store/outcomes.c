/* The sink that stores a campaign. What it is given waits in queues for the next save. */
#include <zstd.h>

#include "results/store/database.h"
#include "results/store/resumption.h"
#include "results/store/signature.h"
#include "util/array.h"

typedef struct {
    OutcomeNumber outcome;
    Hash cause;
    const char *symptom; /* NULL leaves it */
} Membership;

typedef struct {
    Sink sink;
    Results *results;
    const CampaignOptions *options;
    const char *identity, *lineage, *run;
    int64_t last_earlier_id; /* of the outcomes that it had before it was resumed; else 0 */
    int64_t id;              /* 0 until the first save */
    bool is_broken;          /* a save failed, so the ids from it mean nothing */
    GArray *outcome_ids;     /* of int64_t, by OutcomeNumber */
    GHashTable *trace_ids;   /* by Trace */
    GPtrArray *traces;
    GArray *outcomes, *findings, *memberships;
    GStringChunk *texts; /* of those */
} Store;

static const char *keep_text(Store *store, const char *text)
{
    return text ? g_string_chunk_insert(store->texts, text) : NULL;
}

static void add_trace(Sink *sink, const Trace *trace)
{
    g_ptr_array_add(((Store *)sink)->traces, (void *)trace);
}

static void add_outcome(Sink *sink, const Outcome *outcome)
{
    Store *store = (Store *)sink;
    Outcome copy = *outcome;
    copy.output = keep_text(store, outcome->output ?: "");
    copy.recipe = keep_text(store, outcome->recipe);
    copy.patch = outcome->patch ? g_bytes_ref(outcome->patch) : NULL;
    copy.lost = outcome->lost ? g_array_copy(outcome->lost) : NULL;
    g_array_append_val(store->outcomes, copy);
}

static void clear_outcome(void *pointer)
{
    Outcome *outcome = pointer;
    g_clear_pointer(&outcome->patch, g_bytes_unref);
    g_clear_pointer(&outcome->lost, g_array_unref);
}

static void add_finding(Sink *sink, const FindingReport *finding)
{
    Store *store = (Store *)sink;
    FindingReport copy = *finding;
    copy.summary = keep_text(store, finding->summary);
    copy.filesystems = keep_text(store, finding->filesystems);
    g_array_append_val(store->findings, copy);
}

static void file_under(Sink *sink, OutcomeNumber outcome, Hash cause, const char *symptom)
{
    ARRAY_PUSH(((Store *)sink)->memberships, Membership, .outcome = outcome, .cause = cause,
               .symptom = symptom);
}

static void empty_queues(Store *store)
{
    g_ptr_array_set_size(store->traces, 0);
    g_array_set_size(store->outcomes, 0);
    g_array_set_size(store->findings, 0);
    g_array_set_size(store->memberships, 0);
    g_string_chunk_clear(store->texts);
}

/* An outcome is always given before anything that refers to it. */
static int64_t id_of(const Store *store, OutcomeNumber number)
{
    g_assert(number > 0 && number <= store->outcome_ids->len);
    return g_array_index(store->outcome_ids, int64_t, number - 1);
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

static void save_outcome(Store *store, const Outcome *outcome)
{
    Results *results = store->results;
    char digest[HASH_TEXT_SIZE];
    g_assert(g_hash_table_contains(store->trace_ids, outcome->trace));
    const int64_t trace =
        (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(store->trace_ids, outcome->trace));
    const int64_t parent = outcome->parent ? id_of(store, outcome->parent) : 0;
    if (outcome->number > store->outcome_ids->len) {
        SQL(results,
            "INSERT INTO outcome_row (campaign, trace, cut, digest, kind, symptom, output, recipe, "
            "parent) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            INTEGER(store->id), INTEGER(trace), INTEGER(outcome->cut),
            TEXT(hash_format(outcome->digest, digest)), TEXT(outcome->kind), TEXT(outcome->symptom),
            TEXT(outcome->output), TEXT(outcome->recipe), INTEGER_IF(parent, parent));
        ARRAY_PUSH(store->outcome_ids, int64_t, sqlite3_last_insert_rowid(results->sqlite));
    } else if (id_of(store, outcome->number) <= store->last_earlier_id &&
               parent > store->last_earlier_id) {
        return; /* it must outlast what the resumed campaign adds */
    } else {
        SQL(results,
            "UPDATE outcome_row SET parent = ?, trace = ?, cut = ?, recipe = ?, output = ?, "
            "symptom = ? WHERE "
            "id = ?",
            INTEGER_IF(parent, parent), INTEGER(trace), INTEGER(outcome->cut),
            TEXT(outcome->recipe), TEXT(outcome->output), TEXT(outcome->symptom),
            INTEGER(id_of(store, outcome->number)));
        SQL(results, "DELETE FROM lost_run WHERE outcome = ?",
            INTEGER(id_of(store, outcome->number)));
    }
    const int64_t id = id_of(store, outcome->number);
    if (outcome->patch)
        save_patch(results, id, outcome->patch);
    if (outcome->lost)
        save_lost(results, id, outcome->lost);
    if (outcome->kind || outcome->leads_deeper)
        store_trace_file(results, trace, outcome->trace);
}

static void save_membership(const Store *store, Membership membership)
{
    char cause[HASH_TEXT_SIZE];
    /* A finding's example stays with it. */
    SQL(store->results,
        "UPDATE outcome_row SET cause = ?, symptom = coalesce(?, symptom) "
        "WHERE id = ? AND NOT EXISTS (SELECT 1 FROM "
        "finding_row AS f WHERE f.campaign = outcome_row.campaign AND f.cause = outcome_row.cause "
        "AND f.outcome = outcome_row.id)",
        TEXT(hash_format(membership.cause, cause)), TEXT(membership.symptom),
        INTEGER(id_of(store, membership.outcome)));
}

static void save_finding(const Store *store, const FindingReport *finding)
{
    char cause[HASH_TEXT_SIZE];
    /* One from before the campaign was resumed keeps its example, and so its id. */
    if (store->last_earlier_id &&
        SQL(store->results,
            "SELECT 1 FROM finding_row WHERE campaign = ? AND cause = ? AND outcome <= ?",
            INTEGER(store->id), TEXT(hash_format(finding->cause, cause)),
            INTEGER(store->last_earlier_id))) {
        save_membership(store, (Membership){.outcome = finding->example, .cause = finding->cause});
        return;
    }
    SQL(store->results, "REPLACE INTO finding_row VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        INTEGER(store->id), TEXT(hash_format(finding->cause, cause)),
        INTEGER(id_of(store, finding->example)), TEXT(finding->kind), TEXT(finding->summary),
        INTEGER(finding->rank), INTEGER(finding->harm), TEXT(finding->filesystems),
        INTEGER_IF(finding->confirmed != CONFIRMED_UNTRIED, finding->confirmed),
        TEXT(finding->noise));
    save_membership(store, (Membership){.outcome = finding->example, .cause = finding->cause});
}

static void save_trace(const Store *store, const Trace *trace)
{
    const int64_t id = store_trace(store->results, trace);
    g_hash_table_insert(store->trace_ids, (void *)trace, GSIZE_TO_POINTER(id));
    if (store->options->resumes && !trace->path) /* it may well be resumed again */
        store_trace_file(store->results, id, trace);
    SQL(store->results, "INSERT OR IGNORE INTO campaign_trace VALUES (?, ?)", INTEGER(store->id),
        INTEGER(id));
    ARRAY_EACH (const Gap, gap, trace->gaps)
        SQL(store->results, "INSERT OR IGNORE INTO campaign_gap VALUES (?, ?)", INTEGER(store->id),
            TEXT(gap->sentence));
}

static int64_t add_campaign(const Store *store)
{
    const CampaignOptions *options = store->options;
    const CheckerSpec *checker = &options->checker;
    g_autofree char *here = checker->argument ? getcwd(NULL, 0) : NULL;
    g_autofree char *signature =
        checker->argument ? sign_checker(checker->type, checker->argument, checker->directory, here)
                          : NULL;

    SQL(store->results,
        "INSERT INTO campaign_row (identity, workload, policy, model, seed, sector, checker, "
        "argument, directory, working_directory, timeout_us, seal, dropped_syncs, shards, "
        "shares_network, has_garbage, lineage) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        TEXT(store->identity), TEXT(options->workload), TEXT(options->policy),
        TEXT(options->source.name), INTEGER(options->seed), INTEGER(options->sector),
        TEXT(checker->type), TEXT(checker->argument), TEXT(checker->directory), TEXT(here),
        INTEGER(checker->timeout), TEXT(signature), TEXT(options->dropped_syncs),
        INTEGER(options->shards), INTEGER(checker->shares_network), INTEGER(options->has_garbage),
        TEXT(store->lineage));
    return sqlite3_last_insert_rowid(store->results->sqlite);
}

static void save_totals(const Store *store, const CampaignTotals *totals)
{
    SQL(store->results,
        "UPDATE campaign_row SET operations = ?, syncs = ?, states = ?, failed = ? WHERE id = ?",
        INTEGER(totals->operations), INTEGER(totals->syncs), INTEGER(totals->states),
        INTEGER(totals->failed), INTEGER(store->id));
    SQL(store->results, "REPLACE INTO campaign_shard VALUES (?, ?, ?, ?, ?, ?, ?)",
        INTEGER(store->id), INTEGER(store->options->shard), INTEGER(totals->checker_runs),
        INTEGER(totals->exhaustive), REAL(totals->seconds), TEXT(store->run),
        INTEGER(totals->complete_to));
}

static bool save(Sink *sink, const CampaignTotals *totals, SaveUrgency urgency, GError **error)
{
    Store *store = (Store *)sink;
    Results *results = store->results;
    if (store->is_broken) {
        empty_queues(store);
        return fail(error, "%s lacks a part of the campaign", results->path);
    }
    if (urgency == SAVE_LAST)
        database_begin(results);
    else if (!database_try_begin(results))
        return true;
    if (!store->id)
        store->id = add_campaign(store);
    for (guint i = 0; i < store->traces->len; i++)
        save_trace(store, store->traces->pdata[i]);
    ARRAY_EACH (const Outcome, outcome, store->outcomes)
        save_outcome(store, outcome);
    ARRAY_EACH (const FindingReport, finding, store->findings)
        save_finding(store, finding);
    ARRAY_EACH (const Membership, membership, store->memberships)
        save_membership(store, *membership);
    save_totals(store, totals);
    empty_queues(store);
    store->is_broken = !database_check(results, error);
    return !store->is_broken;
}

static void discard(Sink *sink, bool starts_again)
{
    static const char *const deletions[] = {
        "DELETE FROM lost_run WHERE outcome IN (SELECT id FROM outcome_row WHERE campaign = ?)",
        "DELETE FROM outcome_row WHERE campaign = ?",
        "DELETE FROM finding_row WHERE campaign = ?",
        "DELETE FROM campaign_shard WHERE campaign = ?",
        "DELETE FROM campaign_trace WHERE campaign = ?",
        "DELETE FROM campaign_gap WHERE campaign = ?",
    };
    Store *store = (Store *)sink;
    empty_queues(store);
    g_array_set_size(store->outcome_ids, sink->earlier_outcomes ? sink->earlier_outcomes->len : 0);
    g_hash_table_remove_all(store->trace_ids);
    if (!store->id || store->is_broken)
        return;
    database_begin(store->results);
    if (sink->earlier_outcomes) {
        resumption_undo(store->results, store->id, store->last_earlier_id);
        save_totals(store, &sink->earlier_totals);
    }
    for (size_t i = 0; !sink->earlier_outcomes && i < G_N_ELEMENTS(deletions); i++)
        SQL(store->results, deletions[i], INTEGER(store->id));
    if (!starts_again && !sink->earlier_outcomes)
        SQL(store->results, "DELETE FROM campaign_row WHERE id = ?", INTEGER(store->id));
    store->is_broken = !database_check(store->results, NULL);
}

bool results_run_campaign(Results *results, const CampaignOptions *given_options,
                          const GPtrArray *given_traces, CampaignRow *row, GError **error)
{
    if (given_options->resumes && given_traces->len > 1)
        return fail(error, "--resume goes on with one trace, and this campaign has %u",
                    given_traces->len);
    CampaignOptions *options = &(CampaignOptions){0};
    *options = *given_options;
    g_autoptr(GPtrArray) traces = g_ptr_array_new();
    g_ptr_array_extend(traces, (GPtrArray *)given_traces, NULL, NULL);
    g_autoptr(GArray) outcome_ids = ARRAY_NEW(int64_t);
    g_autoptr(GHashTable) trace_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) queued_traces = g_ptr_array_new();
    g_autoptr(GArray) outcomes = ARRAY_NEW(Outcome);
    g_autoptr(GArray) findings = ARRAY_NEW(FindingReport);
    g_autoptr(GArray) memberships = ARRAY_NEW(Membership);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_array_set_clear_func(outcomes, clear_outcome);
    char identity[HASH_TEXT_SIZE], lineage[HASH_TEXT_SIZE];
    g_autofree char *run = g_uuid_string_random();
    Store store = {
        .sink = {.add_trace = add_trace,
                 .add_outcome = add_outcome,
                 .add_finding = add_finding,
                 .file_under = file_under,
                 .save = save,
                 .discard = discard},
        .results = results,
        .options = options,
        .identity =
            options->shards > 1 ? hash_format(campaign_identity(options, traces), identity) : run,
        .lineage = hash_format(campaign_lineage(options, traces), lineage),
        .run = run,
        .outcome_ids = outcome_ids,
        .trace_ids = trace_ids,
        .traces = queued_traces,
        .outcomes = outcomes,
        .findings = findings,
        .memberships = memberships,
        .texts = texts,
    };
    g_auto(Resumption) earlier = {0};
    if (options->resumes && !resumption_load(results, lineage, &earlier, outcome_ids, error))
        return false;
    if (earlier.id && options->variant &&
        !resumption_recall(results, &earlier, options, traces, error))
        return false;
    if (earlier.id) {
        store.id = earlier.id;
        store.run = earlier.run;
        store.last_earlier_id = outcome_ids->len ? ARRAY_LAST(outcome_ids, int64_t) : 0;
        store.sink.earlier_outcomes = earlier.outcomes;
        store.sink.earlier_totals = earlier.totals;
    }
    const bool ok = campaign_run(options, traces, &store.sink, &row->totals, error);
    row->id = store.id;
    row->model = options->source.name;
    return ok;
}
