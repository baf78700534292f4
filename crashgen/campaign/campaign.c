/* Shares a campaign's budget among its traces and, below those, among the checker's recoveries.
 *
 * Recoveries are explored level by level. So a state is first met at the least depth that it has,
 * and all the cuts that may follow it are still to come. */
#include "crashgen/campaign/campaign.h"

#include "crashgen/campaign/exploration.h"
#include "crashgen/campaign/kill_points.h"
#include "crashgen/check/registry.h"
#include "trace/format/join.h"
#include "util/array.h"

enum { MAX_SIZE_BITS = 32, LEAST_PER_RECOVERY = 24, PARTS_PER_LEVEL = 3 };
/* The trace of each kill has the workload's in it, and stays in memory. */
enum { MAX_BYTES_OF_KILLS = 1 << 30 };

typedef struct {
    uint64_t states, seed;
    int64_t deadline;
} Share;

/* The share less what the campaign has spent since it was at `spent_before`. */
static Share rest_of(Share share, const Campaign *campaign, uint64_t spent_before)
{
    share.states = budget_less(share.states, campaign->spent - spent_before);
    return share;
}

static Share part_of(Share share, uint64_t parts)
{
    const int64_t now = g_get_monotonic_time();
    if (share.states != STATES_ALL)
        share.states = (share.states + parts - 1) / parts;
    if (parts > 1)
        share.deadline = now + (share.deadline - now) / (int64_t)parts;
    return share;
}

/* The passing states of one trace, on which the checker's recovery is still to be cut. */
typedef struct {
    const Effects *effects;
    Effects *own_effects; /* the same, unless they are the workload's */
    GArray *passing;
} Frontier;

static void frontier_clear(void *pointer)
{
    Frontier *frontier = pointer;
    g_array_unref(frontier->passing);
    g_clear_pointer(&frontier->own_effects, effects_free);
}

static GArray *level_new(void)
{
    GArray *level = ARRAY_NEW(Frontier);
    g_array_set_clear_func(level, frontier_clear);
    return level;
}

/* `next_level` gets the states to go on from, and is NULL at the last level. */
static void explore(Exploration *exploration, Share share, const Verdict *final, GArray *next_level)
{
    Campaign *campaign = exploration->campaign;
    Evaluator *evaluator = exploration->evaluator;
    exploration->budget = share.states;
    exploration->seed = share.seed;
    exploration->deadline = share.deadline;
    exploration->goes_deeper = next_level != NULL;
    exploration_run(exploration, final);
    exploration_group_failures(exploration);
    campaign_tick(campaign, evaluator);
    if (next_level)
        ARRAY_PUSH(next_level, Frontier, .effects = evaluator->plan->effects,
                   .passing = g_steal_pointer(&exploration->passing));
}

static Medium medium_of(const CampaignOptions *options)
{
    return (Medium){.sector = options->sector, .has_garbage = options->has_garbage};
}

/* `first` is the evaluator of the workload's own trace. Without a parent, the state is a kill's. */
static void explore_recovery(Campaign *campaign, Evaluator *first, const State *state,
                             OutcomeNumber parent, Share share, GArray *next_level)
{
    GError *error = NULL;
    g_autoptr(Trace) recovery = first->checker->record(first->checker, state, &error);
    if (recovery && !parent) {
        g_autoptr(Trace) alone = g_steal_pointer(&recovery);
        recovery = alone->last ? trace_join(first->plan->trace, state->cut, alone, &error) : NULL;
    }
    g_autoptr(Effects) effects =
        recovery ? effects_on_medium(recovery, medium_of(campaign->options), &error) : NULL;
    first->runs++;
    campaign_fail(campaign, error);
    if (!effects || !effects_count(effects))
        return;
    if (!parent)
        effects_drop_syncs(effects, campaign->options->dropped_syncs);
    if (recovery->gaps->len > 0)
        campaign_limit(campaign, COMPLETE_TO_NONE);
    campaign->sink->add_trace(campaign->sink, recovery);
    g_ptr_array_add(campaign->recoveries, g_steal_pointer(&recovery));
    g_autoptr(Plan) plan = plan_new(effects, first->plan->model);
    g_auto(Evaluator) evaluator =
        evaluator_new(plan, first->checker, first->cache, first->symptoms);
    g_auto(Exploration) exploration = {
        .campaign = campaign, .evaluator = &evaluator, .parent = parent};
    explore(&exploration, share, NULL, next_level);
    if (next_level)
        ARRAY_LAST(next_level, Frontier).own_effects = g_steal_pointer(&effects);
}

/* What one of `left` recoveries gets. False, and a gap, if nothing is left. */
static bool take_share(Campaign *campaign, Share rest, uint64_t left, Share *own)
{
    /* A few states of many recoveries would miss what a fair look at some of them finds. */
    *own = part_of(rest, CLAMP(rest.states / LEAST_PER_RECOVERY, 1, left));
    own->deadline = rest.deadline;
    const bool is_spent =
        campaign_is_over(campaign) || !rest.states || g_get_monotonic_time() > rest.deadline;
    if (is_spent)
        campaign_limit(campaign, COMPLETE_TO_NONE);
    return !is_spent;
}

static void explore_kills(Campaign *campaign, Evaluator *first, Share share, GArray *next_level)
{
    const uint64_t spent_before = campaign->spent;
    g_autoptr(GArray) cuts = kill_points(first->plan, share.seed, campaign->options->first_cut,
                                         campaign->options->last_cut ?: SEQ_NEVER);
    const guint count =
        (guint)MIN(cuts->len, MAX_BYTES_OF_KILLS / first->plan->trace->sound_size + 1);
    if (count < cuts->len)
        campaign_limit(campaign, COMPLETE_TO_NONE);
    Share own;
    for (guint i = 0;
         i < count && take_share(campaign, rest_of(share, campaign, spent_before), count - i, &own);
         i++) {
        g_autoptr(State) state =
            evaluator_build(first, g_array_index(cuts, Seq, i), ARRAY_NEW(Loss));
        explore_recovery(campaign, first, state, 0, own, next_level);
        campaign_tick(campaign, first);
    }
}

static void explore_level(Campaign *campaign, Evaluator *first, const GArray *level, Share share,
                          GArray *next_level)
{
    const uint64_t spent_before = campaign->spent;
    uint64_t left = 0;
    ARRAY_EACH (const Frontier, frontier, level)
        left += frontier->passing->len;
    ARRAY_EACH (const Frontier, frontier, level) {
        g_auto(Cursor) cursor = cursor_new(frontier->effects->trace);
        ARRAY_EACH (const CheckedState, checked, frontier->passing) {
            Share own;
            if (!take_share(campaign, rest_of(share, campaign, spent_before), left--, &own))
                return;
            g_autoptr(State) state = checked_state_build(checked, frontier->effects, &cursor);
            explore_recovery(campaign, first, state, checked->outcome, own, next_level);
            campaign_tick(campaign, first);
        }
    }
}

/* A level that has others below it takes a part of what is left, and the last one all. */
static void explore_levels(Exploration *top, Share share, const Verdict *final)
{
    Campaign *campaign = top->campaign;
    const uint64_t spent_before = campaign->spent;
    g_autoptr(GArray) level = NULL;
    for (uint32_t depth = 1; depth <= campaign->options->depth; depth++) {
        if (depth == 2 && campaign_count_earlier(campaign))
            break;
        GArray *next_level = depth < campaign->options->depth ? level_new() : NULL;
        const Share own =
            part_of(rest_of(share, campaign, spent_before), next_level ? PARTS_PER_LEVEL : 1);
        const uint64_t spent_above = campaign->spent;
        if (depth == 2)
            explore_kills(campaign, top->evaluator, part_of(own, PARTS_PER_LEVEL), next_level);
        if (level)
            explore_level(campaign, top->evaluator, level, rest_of(own, campaign, spent_above),
                          next_level);
        else
            explore(top, own, final, next_level);
        g_clear_pointer(&level, g_array_unref);
        level = next_level;
    }
}

/* An error if the trace lacks something that the workload did. */
static bool trace_supports_pass(const Trace *trace, GError **error)
{
    ARRAY_EACH (const Gap, gap, trace->gaps)
        if (gap->kind == GAP_UNRECORDED)
            return fail(error, "no state failed, but that proves nothing: %s", gap->sentence);
    return !trace->damage || fail(error,
                                  "no state failed, but the trace is damaged after operation %d, "
                                  "so that proves nothing",
                                  trace->last);
}

static bool search_trace(Campaign *campaign, const Trace *trace, Share share, GError **error)
{
    const CampaignOptions *options = campaign->options;
    const Source *source = &options->source;
    if (options->first_cut > trace->last)
        return fail(error, "--cuts: the trace ends at operation %d", trace->last);
    g_autoptr(Effects) effects = effects_on_medium(trace, medium_of(options), error);
    if (!effects)
        return false;
    if (!effects_count(effects) && !effects_have_times(effects))
        return fail(error,
                    "nothing was recorded: the workload changed no file in %s, so a campaign "
                    "would prove nothing",
                    trace->directory);
    g_autoptr(Plan) baseline = options->dropped_syncs ? plan_new(effects, source->model) : NULL;
    effects_drop_syncs(effects, options->dropped_syncs);
    g_autoptr(Plan) plan = plan_new(effects, source->model);
    if (options->states == STATES_ALL && !options->time && !options->limits_losses &&
        !options->first_cut && !options->last_cut && !source->observes &&
        search_size_bits(plan) > MAX_SIZE_BITS)
        return fail(error,
                    "--states all: under %s this trace has more than 2^%d states; give a "
                    "number, or --time",
                    source->name, MAX_SIZE_BITS);
    CheckerSpec spec = options->checker;
    spec.never_reuses = campaign->caution.never_reuses;
    spec.hurries = !campaign->caution.never_hurries;
    g_autoptr(Checker) checker = checker_new(&spec, plan, error);
    if (!checker)
        return false;
    if (options->depth > 1 && (!checker->record || source->observes))
        return fail(error, "--depth needs a --check command, and a model other than kernel-*");
    g_autoptr(SymptomReader) symptoms =
        symptom_reader_new(trace, campaign->caution.detail, campaign->caution.noise);
    g_auto(Evaluator) evaluator = evaluator_new(plan, checker, campaign->cache, symptoms);
    g_auto(Verdict) final = {0};
    if (!evaluator_check_final(&evaluator, &final, error))
        return false;
    campaign->totals.operations += (uint64_t)trace->last;
    campaign->totals.syncs += trace->sync_count;
    campaign->workload_has_acks = trace->acks_size > 0;
    if (trace->gaps->len || trace->damage)
        campaign_limit(campaign, COMPLETE_TO_NONE);
    campaign->sink->add_trace(campaign->sink, trace);
    g_auto(Exploration) top = {.campaign = campaign, .evaluator = &evaluator, .baseline = baseline};
    explore_levels(&top, share, &final);
    if (campaign_is_over(campaign) || campaign->totals.failed)
        return true;
    campaign->proves_nothing =
        !trace_supports_pass(trace, error) || !checker_validate(checker, error);
    return !campaign->proves_nothing;
}

Hash campaign_lineage(const CampaignOptions *options, const GPtrArray *traces)
{
    const Trace *trace = traces->pdata[0];
    const Hash recording = options->variant
                               ? HASH_OF(options->variant, hash_text(options->workload),
                                         hash_text(options->policy ?: ""))
                               : trace->id;
    return HASH_OF(recording, traces->len, hash_text(options->source.name), options->sector,
                   options->has_garbage, options->depth, options->shard, options->shards,
                   hash_text(options->dropped_syncs ?: ""),
                   hash_text(options->checker.directory ?: ""),
                   checker_identity(&options->checker, trace));
}

Hash campaign_identity(const CampaignOptions *options, const GPtrArray *traces)
{
    const Trace *trace = traces->pdata[0];
    Hash identity = HASH_OF(options->states, options->seed, (uint64_t)options->time,
                            options->sector, options->has_garbage, options->depth, options->shards,
                            options->variant, options->limits_losses, options->losses,
                            options->first_cut, options->last_cut, options->has_default_states,
                            traces->len, checker_identity(&options->checker, trace));
    const char *texts[] = {PACKAGE_STRING,
                           options->workload,
                           options->policy,
                           options->source.name,
                           options->source_options.mkfs_options,
                           options->source_options.mount_options,
                           options->dropped_syncs};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        identity = HASH_OF(identity, hash_text(texts[i] ?: ""));
    /* A built-in workload is recorded anew by each shard, so its traces do not count. */
    return HASH_OF(identity, options->variant ? 0 : trace->id);
}

bool campaign_run(const CampaignOptions *options, const GPtrArray *traces, Sink *sink,
                  CampaignTotals *totals, GError **error)
{
    Caution caution = {.jobs = options->jobs,
                       .never_reuses = options->checker.never_reuses,
                       .noise = g_intern_static_string("")};
    for (;;) {
        Campaign campaign = campaign_open(options, caution, sink);
        for (guint i = 0; i < traces->len; i++) {
            if (campaign_is_over(&campaign)) {
                campaign_limit(&campaign, COMPLETE_TO_NONE);
                break;
            }
            const Share whole = {.states = options->states,
                                 .seed = options->seed + i,
                                 .deadline = campaign.progress.deadline};
            GError *failure = NULL;
            if (!search_trace(&campaign, traces->pdata[i],
                              part_of(rest_of(whole, &campaign, 0), traces->len - i), &failure))
                campaign_limit(&campaign, COMPLETE_TO_NONE);
            campaign_fail(&campaign, failure);
        }
        const bool ok = campaign_close(&campaign, error);
        *totals = campaign.totals;
        if (!ok || !campaign.starts_again)
            return ok;
        caution = campaign.caution;
    }
}
