/* Shares a campaign's budget among its traces and, below those, among the checker's recoveries. */
#include "crashgen/campaign/campaign.h"

#include "crashgen/campaign/exploration.h"
#include "crashgen/model/recipe.h"
#include "util/array.h"

enum { MAX_SIZE_BITS = 32, LEAST_PER_RECOVERY = 24 };

/* What may be spent on one trace and all below it. */
typedef struct {
    uint64_t states, seed;
    int64_t deadline;
    uint32_t depth;
} Share;

/* A first part of what is left of the share, `spent` states after it was given. */
static Share part_of(Share share, uint64_t spent, uint64_t parts)
{
    const int64_t now = g_get_monotonic_time();
    if (share.states != STATES_ALL)
        share.states = (share.states - spent + parts - 1) / parts;
    share.deadline = now + (share.deadline - now) / (int64_t)parts;
    return share;
}

static void explore(Ledger *ledger, Judge *judge, Share share, Pass pass, const Verdict *final);

static void explore_recovery(Ledger *ledger, Judge *judge, const Note *note, Share share)
{
    const Plan *plan = judge->plan;
    GError *error = NULL;
    g_autoptr(State) state =
        judge_build(judge, note->cut, recipe_read(plan->effects, note->cut, note->recipe, NULL));
    Trace *recovery = judge->checker->record(judge->checker, state, &error);
    g_autoptr(Effects) effects =
        recovery ? effects_new(recovery, plan->effects->sector, &error) : NULL;
    judge->runs++;
    ledger_fail(ledger, error);
    if (!effects || !effects_count(effects)) {
        g_clear_pointer(&effects, effects_free);
        g_clear_pointer(&recovery, trace_free);
        return;
    }
    g_ptr_array_add(ledger->recoveries, recovery);
    results_queue_trace(ledger->results, recovery);
    g_autoptr(Plan) inner_plan = plan_new(effects, plan->model);
    g_auto(Judge) inner = judge_new(inner_plan, judge->checker, ledger->known);
    explore(ledger, &inner, share, (Pass){.parent = note->knowledge}, NULL);
}

/* `pass` has only its parent and its baseline set. */
static void explore(Ledger *ledger, Judge *judge, Share share, Pass pass, const Verdict *final)
{
    const uint64_t spent_before = ledger->spent;
    const Share own = part_of(share, 0, share.depth > 1 ? 3 : 1);
    pass = (Pass){ledger,     judge,    pass.parent,  pass.baseline,
                  own.states, own.seed, own.deadline, share.depth > 1};
    pass_run(&pass, final);
    if (!ledger_is_over(ledger))
        ledger->proves_nothing = !checker_vouch(judge->checker, &ledger->error);
    pass_group_failures(&pass);
    share.depth--;
    for (guint i = 0; i < pass.passing->len; i++) {
        const uint64_t spent = ledger->spent - spent_before;
        if (ledger_is_over(ledger) || spent == share.states ||
            g_get_monotonic_time() > share.deadline) {
            ledger->has_gaps = true;
            break;
        }
        /* A few states of many recoveries would miss what a fair look at some of them finds. */
        const uint64_t parts =
            CLAMP((share.states - spent) / LEAST_PER_RECOVERY, 1, pass.passing->len - i);
        Share next = part_of(share, spent, parts);
        next.deadline = share.deadline;
        explore_recovery(ledger, judge, &g_array_index(pass.passing, Note, i), next);
        ledger_tick(ledger, judge);
    }
    pass_clear(&pass);
}

static bool search_trace(Ledger *ledger, const Trace *trace, Share share, GError **error)
{
    const CampaignOptions *options = ledger->options;
    g_autoptr(Effects) effects = effects_new(trace, options->sector, error);
    if (!effects)
        return false;
    if (!effects_count(effects))
        return fail(error,
                    "nothing was recorded: the workload changed no file in %s, so a campaign "
                    "would prove nothing",
                    trace->directory);
    g_autoptr(Plan) baseline = options->dropped_syncs ? plan_new(effects, options->model) : NULL;
    effects_drop_syncs(effects, options->dropped_syncs);
    g_autoptr(Plan) plan = plan_new(effects, options->model);
    if (options->states == STATES_ALL && !options->time && !options->model->kernel &&
        search_size_bits(plan) > MAX_SIZE_BITS)
        return fail(error,
                    "--states all: under %s this trace has more than 2^%d states; give a "
                    "number, or --time",
                    options->model->name, MAX_SIZE_BITS);
    g_autoptr(Checker) checker = options->make_checker(&options->checker, plan, error);
    if (!checker)
        return false;
    if (options->depth > 1 && (!checker->record || options->model->kernel))
        return fail(error, "--depth needs a --check command, and a model other than kernel-*");
    g_auto(Judge) judge = judge_new(plan, checker, ledger->known);
    g_auto(Verdict) final = {0};
    if (!judge_final_state(&judge, &final, error))
        return false;
    ledger->row.operations += (uint64_t)trace->last;
    ledger->row.syncs += trace->sync_count;
    results_queue_trace(ledger->results, trace);
    explore(ledger, &judge, share, (Pass){.baseline = baseline}, &final);
    return true;
}

/* Equal for the shards of one campaign. A built-in workload is recorded anew by each. */
static Hash identity_of(const CampaignOptions *options, const GPtrArray *traces)
{
    Hash identity = HASH_OF(options->states, options->seed, options->sector, options->depth,
                            options->shards, traces->len);
    const char *texts[] = {options->workload,         options->policy,
                           options->model->name,      options->checker.type,
                           options->checker.argument, options->dropped_syncs};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        identity = HASH_OF(identity, hash_text(texts[i] ?: ""));
    return HASH_OF(identity, options->policy && !options->dropped_syncs
                                 ? 0
                                 : ((const Trace *)traces->pdata[0])->id);
}

bool campaign_run(Results *results, const CampaignOptions *options, const GPtrArray *traces,
                  CampaignRow *row, GError **error)
{
    Ledger ledger = ledger_open(results, options);
    ledger.row.identity = identity_of(options, traces);
    for (guint i = 0; i < traces->len && !ledger_is_over(&ledger); i++) {
        const Share whole = {options->states, options->seed + i, ledger.progress.deadline,
                             options->depth};
        GError *failure = NULL;
        search_trace(&ledger, traces->pdata[i], part_of(whole, ledger.spent, traces->len - i),
                     &failure);
        ledger_fail(&ledger, failure);
    }
    return ledger_close(&ledger, row, error);
}
