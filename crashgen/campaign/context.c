#include "crashgen/campaign/context.h"

#include "crashgen/model/recipe.h"
#include "util/interrupt.h"

enum { SAVE_INTERVAL = 5 * CAMPAIGN_TICK };

Campaign campaign_open(const CampaignOptions *options, Caution caution, Sink *sink)
{
    const int64_t now = g_get_monotonic_time();
    CampaignTotals totals = sink->earlier_outcomes
                                ? sink->earlier_totals
                                : (CampaignTotals){.complete_to = COMPLETE_TO_NONE};
    totals.operations = totals.syncs = 0;
    totals.jobs = caution.jobs;
    return (Campaign){
        .sink = sink,
        .options = options,
        .caution = caution,
        .totals = totals,
        .complete_to = COMPLETE_TO_ALL,
        .cache = verdict_cache_new(),
        .digests = hash_table_new(NULL),
        .outcomes = hash_table_new(NULL),
        .unsettled = hash_table_new(NULL),
        .symptoms = g_hash_table_new(NULL, NULL),
        .repeated = g_hash_table_new(NULL, NULL),
        .findings = findings_new(),
        .recoveries = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free),
        .progress = {.label = g_strjoin(" ", options->source.name, options->policy, NULL),
                     .started = now,
                     .done_before = totals.states,
                     .total = options->states == STATES_ALL ? STATES_ALL
                                                            : options->states / options->shards,
                     .deadline = options->time ? now + options->time : INT64_MAX},
        .next_save = now + SAVE_INTERVAL,
    };
}

void campaign_fail(Campaign *campaign, GError *error)
{
    if (campaign_is_over(campaign))
        g_clear_error(&error);
    else
        campaign->error = error;
}

bool campaign_is_void(const Campaign *campaign)
{
    return campaign->error || campaign->starts_again;
}

bool campaign_is_over(const Campaign *campaign)
{
    return campaign_is_void(campaign) || interrupt_signal();
}

void campaign_save(Campaign *campaign, SaveUrgency urgency)
{
    campaign->totals.seconds =
        campaign->sink->earlier_totals.seconds +
        (double)(g_get_monotonic_time() - campaign->progress.started) / G_TIME_SPAN_SECOND;
    campaign->sink->save(campaign->sink, &campaign->totals, urgency,
                         campaign->error ? NULL : &campaign->error);
    campaign->next_save = g_get_monotonic_time() + SAVE_INTERVAL;
}

bool campaign_close(Campaign *campaign, GError **error)
{
    CampaignTotals *totals = &campaign->totals;
    if (campaign_is_void(campaign))
        campaign_limit(campaign, COMPLETE_TO_NONE);
    totals->exhaustive |= campaign->complete_to == COMPLETE_TO_ALL;
    const Completeness reached =
        totals->exhaustive ? (Completeness)MAX(totals->operations, campaign->options->losses)
                           : campaign->complete_to;
    totals->complete_to = MAX(totals->complete_to, reached);
    progress_erase();
    if (campaign->starts_again || campaign->proves_nothing || !campaign->totals.operations)
        campaign->sink->discard(campaign->sink, campaign->starts_again);
    else
        campaign_save(campaign, SAVE_LAST);
    g_hash_table_unref(campaign->cache);
    g_hash_table_unref(campaign->digests);
    g_hash_table_unref(campaign->outcomes);
    g_hash_table_unref(campaign->unsettled);
    g_hash_table_unref(campaign->symptoms);
    g_hash_table_unref(campaign->repeated);
    findings_free(campaign->findings);
    g_ptr_array_unref(campaign->recoveries);
    g_free(campaign->progress.label);
    if (campaign->error)
        g_propagate_error(error, campaign->error);
    return !campaign->error;
}

void campaign_tick(Campaign *campaign, Evaluator *evaluator)
{
    const int64_t now = g_get_monotonic_time();
    campaign->totals.checker_runs += evaluator->runs;
    evaluator->runs = 0;
    if (now < campaign->next_tick)
        return;
    campaign->next_tick = now + CAMPAIGN_TICK;
    campaign->progress.done = campaign->totals.states;
    campaign->progress.failed = campaign->totals.failed;
    progress_show(&campaign->progress);
    if (now >= campaign->next_save && !campaign_is_void(campaign))
        campaign_save(campaign, SAVE_IF_FREE);
}

static Hash outcome_key(Hash digest, const char *symptom)
{
    return HASH_OF(digest, GPOINTER_TO_SIZE(symptom));
}

bool campaign_has_outcome(const Campaign *campaign, const State *state, const char *symptom)
{
    const Hash key = outcome_key(state->digest, symptom);
    return g_hash_table_contains(campaign->outcomes, &key);
}

void campaign_number_outcome(Campaign *campaign, Hash digest, const char *symptom,
                             OutcomeNumber number)
{
    g_hash_table_insert(campaign->outcomes, hash_key(outcome_key(digest, symptom)),
                        GUINT_TO_POINTER(number));
}

OutcomeNumber campaign_enter(Campaign *campaign, const Effects *effects, const State *state,
                             const Verdict *verdict, OutcomeNumber parent)
{
    const Hash key = outcome_key(state->digest, verdict->symptom);
    OutcomeNumber number = GPOINTER_TO_UINT(g_hash_table_lookup(campaign->outcomes, &key));
    if (!number) {
        number = (OutcomeNumber)++campaign->totals.states;
        campaign->totals.failed += verdict->kind != NULL;
        campaign_number_outcome(campaign, state->digest, verdict->symptom, number);
        g_hash_table_add(campaign->digests, hash_key(state->digest));
    }
    g_autofree char *recipe = recipe_write(effects, state->losses);
    g_autoptr(GArray) lost = verdict->kind ? losses_ops(effects, state->losses) : NULL;
    const Outcome outcome = {.number = number,
                             .parent = parent,
                             .trace = effects->trace,
                             .cut = state->cut,
                             .digest = state->digest,
                             .kind = verdict->kind,
                             .symptom = verdict->symptom,
                             .output = verdict->output,
                             .recipe = recipe,
                             .patch = state->patch,
                             .leads_deeper = campaign->options->depth > 1,
                             .lost = lost};
    campaign->sink->add_outcome(campaign->sink, &outcome);
    return number;
}
