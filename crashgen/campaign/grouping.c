/* The end of a exploration: its failures become findings in the results. */
#include "crashgen/campaign/exploration.h"
#include "crashgen/model/recipe.h"
#include "util/array.h"

static bool place_failure(Exploration *exploration, LossSet *set, const CheckedState *failure,
                          GError **error)
{
    Campaign *campaign = exploration->campaign;
    Evaluator *evaluator = exploration->evaluator;
    g_autoptr(GArray) losses =
        recipe_read(evaluator->plan->effects, failure->cut, failure->recipe, error);
    if (!losses)
        return false;
    g_autoptr(State) smallest = NULL;
    const char *kind = failure->entry->verdict.kind;
    const bool is_real = campaign->options->source.observes;
    Finding *finding = is_real ? findings_place_real(campaign->findings, evaluator, set,
                                                     failure->cut, losses, kind, &smallest)
                               : findings_place(campaign->findings, evaluator, set, failure->cut,
                                                losses, kind, &smallest, error);
    if (!finding)
        return false;
    if (smallest) {
        CacheEntry *entry = is_real ? failure->entry : evaluator_entry(evaluator, smallest->digest);
        if (!is_real)
            campaign_enter(campaign, evaluator->plan->effects, smallest, entry,
                           entry->verdict.output, exploration->parent);
        g_autofree char *summary =
            g_strconcat(exploration->parent ? "in recovery: " : "", finding->summary, NULL);
        campaign->sink->add_finding(campaign->sink, &(FindingReport){.cause = finding->cause,
                                                                     .example = entry->outcome,
                                                                     .kind = kind,
                                                                     .summary = summary,
                                                                     .size = finding->size});
    }
    campaign->sink->file_under(campaign->sink, failure->entry->outcome, finding->cause);
    return true;
}

void exploration_group_failures(Exploration *exploration)
{
    Campaign *campaign = exploration->campaign;
    g_autoptr(LossSet) set =
        exploration->failing->len ? loss_set_new(exploration->evaluator->plan) : NULL;
    if (set && !exploration->evaluator->checker->is_quick &&
        !campaign->error) /* shrinking may take long */
        campaign_save(campaign, SAVE_IF_FREE);
    campaign->progress.is_shrinking = true;
    ARRAY_EACH (const CheckedState, failure, exploration->failing) {
        if (!campaign->error)
            place_failure(exploration, set, failure, &campaign->error);
        campaign_tick(campaign, exploration->evaluator);
    }
    campaign->progress.is_shrinking = false;
    campaign_tick(campaign, exploration->evaluator);
}
