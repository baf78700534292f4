/* A campaign goes on by searching again from its start. The states that it has count against the
 * budget as they come by, and are not checked again.
 *
 * Those of a recovery, or from a kernel, cannot be had to order. They are known by their digests
 * alone, and count against the budget beforehand. */
#include "crashgen/campaign/exploration.h"
#include "crashgen/model/recipe.h"
#include "util/array.h"

typedef struct {
    const EarlierOutcome *outcome;
    OutcomeNumber number;
} Numbered;

static int by_cut(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Numbered *)a)->outcome->cut, ((const Numbered *)b)->outcome->cut);
}

/* NULL, and the campaign fails, if the results are damaged. */
static State *rebuild(Exploration *self, const EarlierOutcome *outcome)
{
    const Plan *plan = self->evaluator->plan;
    GArray *losses = outcome->cut >= 0 && outcome->cut <= plan->trace->last
                         ? recipe_read(plan->effects, outcome->cut, outcome->recipe, NULL)
                         : NULL;
    if (losses)
        return evaluator_build(self->evaluator, outcome->cut, losses);
    error_set(&self->campaign->error, 0, "--resume: a stored outcome does not fit the trace");
    return NULL;
}

static bool lacks_finding(const EarlierOutcome *outcome)
{
    return outcome->symptom && !outcome->has_finding;
}

static void adopt(Exploration *self, const Numbered *earlier, GPtrArray *unplaced)
{
    Campaign *campaign = self->campaign;
    const char *symptom = earlier->outcome->symptom;
    g_autoptr(State) state = rebuild(self, earlier->outcome);
    if (!state)
        return;
    CacheEntry *entry = evaluator_entry(self->evaluator, state);
    entry->is_taken = true;
    entry->has_verdict = !symptom;
    campaign->spent += g_hash_table_add(campaign->digests, hash_key(state->digest));
    g_hash_table_insert(self->resumed, hash_key(state->digest), GINT_TO_POINTER(RESUMED_AHEAD));
    campaign_number_outcome(campaign, state->digest, symptom, earlier->number);
    if (!symptom && self->goes_deeper) /* those whose recovery has not been cut come first */
        ARRAY_PUSH(self->passing, CheckedState, .outcome = earlier->number, .entry = entry,
                   .order = earlier->number, .size = earlier->outcome->is_parent, .cut = state->cut,
                   .digest = state->digest, .key = state->key,
                   .recipe = g_strdup(earlier->outcome->recipe));
    if (lacks_finding(earlier->outcome))
        g_ptr_array_add(unplaced, g_steal_pointer(&state));
}

static void adopt_by_digest(Campaign *campaign, const Numbered *earlier)
{
    const EarlierOutcome *outcome = earlier->outcome;
    campaign_number_outcome(campaign, outcome->digest, outcome->symptom, earlier->number);
    if (!outcome->has_finding)
        g_hash_table_add(campaign->unsettled, hash_key(outcome->digest));
}

bool campaign_count_earlier(Campaign *campaign)
{
    const GArray *outcomes = campaign->sink->earlier_outcomes;
    bool is_done = campaign->totals.exhaustive;
    for (guint i = 0; outcomes && i < outcomes->len; i++) {
        const EarlierOutcome *outcome = &g_array_index(outcomes, EarlierOutcome, i);
        if (!outcome->recipe && lacks_finding(outcome))
            is_done = false;
        else if (!outcome->recipe)
            campaign->spent += g_hash_table_add(campaign->digests, hash_key(outcome->digest));
    }
    return is_done;
}

GPtrArray *exploration_resume(Exploration *self)
{
    Campaign *campaign = self->campaign;
    const GArray *outcomes =
        exploration_is_of_workload(self) ? campaign->sink->earlier_outcomes : NULL;
    GPtrArray *unplaced = g_ptr_array_new_with_free_func((GDestroyNotify)state_free);
    g_autoptr(GArray) in_order = ARRAY_NEW(Numbered);
    for (guint i = 0; outcomes && i < outcomes->len; i++)
        ARRAY_PUSH(in_order, Numbered, &g_array_index(outcomes, EarlierOutcome, i), i + 1);
    g_array_sort(in_order, by_cut);
    ARRAY_EACH (const Numbered, earlier, in_order)
        if (!earlier->outcome->recipe)
            adopt_by_digest(campaign, earlier);
        else if (!campaign_is_over(campaign))
            adopt(self, earlier, unplaced);
    uint64_t spent = g_hash_table_size(self->resumed);
    if (outcomes && campaign->options->source.observes) {
        Search *search = &self->request.search;
        campaign_count_earlier(campaign);
        search->budget = budget_less(search->budget, campaign->spent - spent);
        search->seed += outcomes->len; /* or the kernel would be disturbed in the same ways again */
        spent = campaign->spent;
    }
    self->room = budget_less(self->budget, spent);
    return unplaced;
}
