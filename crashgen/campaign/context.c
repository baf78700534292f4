#include "crashgen/campaign/context.h"

#include "crashgen/model/recipe.h"
#include "util/interrupt.h"

enum { SAVE_INTERVAL = 5 * CAMPAIGN_TICK };

Campaign campaign_open(const CampaignOptions *options, Sink *sink)
{
    const int64_t now = g_get_monotonic_time();
    return (Campaign){
        .sink = sink,
        .options = options,
        .known = verdict_cache_new(),
        .findings = findings_new(),
        .recoveries = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free),
        .progress = {.label = g_strjoin(" ", options->source.name, options->policy, NULL),
                     .started = now,
                     .total = options->states == STATES_ALL ? STATES_ALL
                                                            : options->states / options->shards,
                     .deadline = options->time ? now + options->time : INT64_MAX},
        .next_save = now + SAVE_INTERVAL,
    };
}

void campaign_fail(Campaign *campaign, GError *error)
{
    if (campaign->error || interrupt_signal())
        g_clear_error(&error);
    else
        campaign->error = error;
}

bool campaign_is_over(const Campaign *campaign)
{
    return campaign->error || interrupt_signal();
}

void campaign_save(Campaign *campaign, SaveUrgency urgency)
{
    campaign->totals.seconds =
        (double)(g_get_monotonic_time() - campaign->progress.started) / G_TIME_SPAN_SECOND;
    campaign->sink->save(campaign->sink, &campaign->totals, urgency,
                         campaign->error ? NULL : &campaign->error);
    campaign->next_save = g_get_monotonic_time() + SAVE_INTERVAL;
}

bool campaign_close(Campaign *campaign, CampaignTotals *totals, GError **error)
{
    campaign->totals.exhaustive = !campaign->has_gaps && !campaign_is_over(campaign);
    if (campaign->proves_nothing || !campaign->totals.operations)
        campaign->sink->discard(campaign->sink);
    else
        campaign_save(campaign, SAVE_LAST);
    progress_erase();
    *totals = campaign->totals;
    g_hash_table_unref(campaign->known);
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
    if (now >= campaign->next_save && !campaign->error)
        campaign_save(campaign, SAVE_IF_FREE);
}

void campaign_enter(Campaign *campaign, const Effects *effects, const State *state,
                    CacheEntry *entry, const char *output, const CacheEntry *parent)
{
    const char *kind = entry->verdict.kind;
    if (!entry->outcome) {
        entry->outcome = (OutcomeNumber)++campaign->totals.states;
        campaign->totals.failed += kind != NULL;
    }
    entry->is_counted = true;
    g_autofree char *recipe = recipe_write(effects, state->losses);
    g_autoptr(GArray) lost = kind ? losses_ops(effects, state->losses) : NULL;
    const Outcome outcome = {.number = entry->outcome,
                             .parent = parent ? parent->outcome : 0,
                             .trace = effects->trace,
                             .cut = state->cut,
                             .digest = state->digest,
                             .kind = kind,
                             .output = output,
                             .recipe = recipe,
                             .patch = state->patch,
                             .leads_deeper = campaign->options->depth > 1,
                             .lost = lost};
    campaign->sink->add_outcome(campaign->sink, &outcome);
}
