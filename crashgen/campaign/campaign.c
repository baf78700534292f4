/* Shares a campaign's budget among its traces and, below those, among the checker's recoveries. */
#include "crashgen/campaign/campaign.h"

#include "crashgen/campaign/exploration.h"
#include "crashgen/check/registry.h"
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

static void explore(Campaign *campaign, Evaluator *evaluator, Share share, Exploration exploration,
                    const Verdict *final);

static void explore_recovery(Campaign *campaign, Evaluator *evaluator, const CheckedState *checked,
                             Share share)
{
    const Plan *plan = evaluator->plan;
    GError *error = NULL;
    g_autoptr(State) state = evaluator_build(
        evaluator, checked->cut, recipe_read(plan->effects, checked->cut, checked->recipe, NULL));
    Trace *recovery = evaluator->checker->record(evaluator->checker, state, &error);
    g_autoptr(Effects) effects =
        recovery ? effects_new(recovery, plan->effects->sector, &error) : NULL;
    evaluator->runs++;
    campaign_fail(campaign, error);
    if (!effects || !effects_count(effects)) {
        g_clear_pointer(&effects, effects_free);
        g_clear_pointer(&recovery, trace_free);
        return;
    }
    g_ptr_array_add(campaign->recoveries, recovery);
    campaign->sink->add_trace(campaign->sink, recovery);
    g_autoptr(Plan) inner_plan = plan_new(effects, plan->model);
    g_auto(Evaluator) inner = evaluator_new(inner_plan, evaluator->checker, campaign->known);
    explore(campaign, &inner, share, (Exploration){.parent = checked->entry}, NULL);
}

/* `exploration` has only its parent and its baseline set. */
static void explore(Campaign *campaign, Evaluator *evaluator, Share share, Exploration exploration,
                    const Verdict *final)
{
    const uint64_t spent_before = campaign->spent;
    const Share own = part_of(share, 0, share.depth > 1 ? 3 : 1);
    exploration = (Exploration){campaign,   evaluator, exploration.parent, exploration.baseline,
                                own.states, own.seed,  own.deadline,       share.depth > 1};
    exploration_run(&exploration, final);
    if (!campaign_is_over(campaign))
        campaign->proves_nothing = !checker_validate(evaluator->checker, &campaign->error);
    exploration_group_failures(&exploration);
    share.depth--;
    for (guint i = 0; i < exploration.passing->len; i++) {
        const uint64_t spent = campaign->spent - spent_before;
        if (campaign_is_over(campaign) || spent == share.states ||
            g_get_monotonic_time() > share.deadline) {
            campaign->has_gaps = true;
            break;
        }
        /* A few states of many recoveries would miss what a fair look at some of them finds. */
        const uint64_t parts =
            CLAMP((share.states - spent) / LEAST_PER_RECOVERY, 1, exploration.passing->len - i);
        Share next = part_of(share, spent, parts);
        next.deadline = share.deadline;
        explore_recovery(campaign, evaluator, &g_array_index(exploration.passing, CheckedState, i),
                         next);
        campaign_tick(campaign, evaluator);
    }
    exploration_clear(&exploration);
}

static bool search_trace(Campaign *campaign, const Trace *trace, Share share, GError **error)
{
    const CampaignOptions *options = campaign->options;
    g_autoptr(Effects) effects = effects_new(trace, options->sector, error);
    if (!effects)
        return false;
    if (!effects_count(effects))
        return fail(error,
                    "nothing was recorded: the workload changed no file in %s, so a campaign "
                    "would prove nothing",
                    trace->directory);
    g_autoptr(Plan) baseline =
        options->dropped_syncs ? plan_new(effects, options->source.model) : NULL;
    effects_drop_syncs(effects, options->dropped_syncs);
    g_autoptr(Plan) plan = plan_new(effects, options->source.model);
    if (options->states == STATES_ALL && !options->time && !options->source.observes &&
        search_size_bits(plan) > MAX_SIZE_BITS)
        return fail(error,
                    "--states all: under %s this trace has more than 2^%d states; give a "
                    "number, or --time",
                    options->source.name, MAX_SIZE_BITS);
    g_autoptr(Checker) checker = checker_new(&options->checker, plan, error);
    if (!checker)
        return false;
    if (options->depth > 1 && (!checker->record || options->source.observes))
        return fail(error, "--depth needs a --check command, and a model other than kernel-*");
    g_auto(Evaluator) evaluator = evaluator_new(plan, checker, campaign->known);
    g_auto(Verdict) final = {0};
    if (!evaluator_check_final(&evaluator, &final, error))
        return false;
    campaign->totals.operations += (uint64_t)trace->last;
    campaign->totals.syncs += trace->sync_count;
    campaign->sink->add_trace(campaign->sink, trace);
    explore(campaign, &evaluator, share, (Exploration){.baseline = baseline}, &final);
    return true;
}

/* A built-in workload is recorded anew by each shard, so its traces do not count. */
Hash campaign_identity(const CampaignOptions *options, const GPtrArray *traces)
{
    Hash identity = HASH_OF(options->states, options->seed, options->sector, options->depth,
                            options->shards, traces->len);
    const char *texts[] = {options->workload,         options->policy,
                           options->source.name,      options->checker.type,
                           options->checker.argument, options->dropped_syncs};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        identity = HASH_OF(identity, hash_text(texts[i] ?: ""));
    return HASH_OF(identity, options->policy && !options->dropped_syncs
                                 ? 0
                                 : ((const Trace *)traces->pdata[0])->id);
}

bool campaign_run(const CampaignOptions *options, const GPtrArray *traces, Sink *sink,
                  CampaignTotals *totals, GError **error)
{
    Campaign campaign = campaign_open(options, sink);
    for (guint i = 0; i < traces->len && !campaign_is_over(&campaign); i++) {
        const Share whole = {options->states, options->seed + i, campaign.progress.deadline,
                             options->depth};
        GError *failure = NULL;
        search_trace(&campaign, traces->pdata[i], part_of(whole, campaign.spent, traces->len - i),
                     &failure);
        campaign_fail(&campaign, failure);
    }
    return campaign_close(&campaign, totals, error);
}
