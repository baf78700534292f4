#include "crashgen/replica.h"

#include "crashgen/recipe.h"

static bool rebuild(Replica *replica, GError **error)
{
    const StoredOutcome *outcome = replica->outcome;
    const Model *model = model_named(outcome->model, error);
    if (!model || !(replica->effects = effects_new(outcome->trace, outcome->sector, error)))
        return false;
    GArray *losses = recipe_read(replica->effects, outcome->cut, outcome->recipe, error);
    if (!losses)
        return false;
    replica->plan = plan_new(replica->effects, model);
    replica->cursor = cursor_new(outcome->trace);
    replica->state = state_new(replica->effects, &replica->cursor, outcome->cut, losses);
    return true;
}

Replica *replica_load(Results *results, int64_t id, GError **error)
{
    g_autoptr(Replica) replica = g_new0(Replica, 1);
    replica->outcome = results_load_outcome(results, id, error);
    return replica->outcome && rebuild(replica, error) ? g_steal_pointer(&replica) : NULL;
}

void replica_free(Replica *replica)
{
    g_clear_pointer(&replica->state, state_free);
    cursor_clear(&replica->cursor);
    g_clear_pointer(&replica->plan, plan_free);
    g_clear_pointer(&replica->effects, effects_free);
    g_clear_pointer(&replica->outcome, stored_outcome_free);
    g_free(replica);
}
