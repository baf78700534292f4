/* A campaign goes on by searching again from its start. The states that it has count against the
 * budget as they come by, and are not checked again. */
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
    if (symptom && !earlier->outcome->has_finding)
        g_ptr_array_add(unplaced, g_steal_pointer(&state));
}

GPtrArray *exploration_resume(Exploration *self)
{
    Campaign *campaign = self->campaign;
    const GArray *outcomes = campaign->sink->earlier_outcomes;
    GPtrArray *unplaced = g_ptr_array_new_with_free_func((GDestroyNotify)state_free);
    g_autoptr(GArray) in_order = ARRAY_NEW(Numbered);
    for (guint i = 0; outcomes && i < outcomes->len; i++)
        ARRAY_PUSH(in_order, Numbered, &g_array_index(outcomes, EarlierOutcome, i), i + 1);
    g_array_sort(in_order, by_cut);
    ARRAY_EACH (const Numbered, earlier, in_order)
        if (!campaign_is_over(campaign))
            adopt(self, earlier, unplaced);
    const uint64_t spent = g_hash_table_size(self->resumed);
    self->room = self->budget == STATES_ALL ? STATES_ALL : self->budget - MIN(self->budget, spent);
    return unplaced;
}
