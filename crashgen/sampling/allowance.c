#include "crashgen/sampling/allowance.h"

#include "crashgen/sampling/sampling.h"

/* Other losses, or another cut with the same acks and syncs, can give the same state. They are
 * searched for as far as is quick. */
enum { SEARCH_BUDGET = 1000, MAX_PENDING = 200, MAX_DISTANCE = 32 };

typedef struct {
    const Effects *effects;
    Cursor *cursor;
    Digester *digester;
    GHashTable *seen;
    Hash wanted;
    bool is_found;
    const Search *search;
} Hunt;

static Offer compare(void *context, Seq cut, GArray *losses)
{
    Hunt *hunt = context;
    g_autoptr(State) state = state_new(hunt->effects, hunt->cursor, cut, losses);
    const Hash digest = digester_digest(hunt->digester, &state->tree);
    hunt->is_found = digest == hunt->wanted;
    if (hunt->is_found || !hunt->search->budget)
        return OFFER_STOP;
    return g_hash_table_add(hunt->seen, hash_key(digest)) ? OFFER_NEW : OFFER_SEEN;
}

static bool promises_something(const Op *op)
{
    return op->kind == OP_ACK || op_is_sync(op);
}

Allowance model_allows(const Model *model, const Effects *effects, Cursor *cursor,
                       Digester *digester, const State *state)
{
    g_autoptr(Plan) plan = plan_new(effects, model);
    g_autoptr(LossSet) set = loss_set_new(plan);
    g_autoptr(GHashTable) seen = hash_table_new(NULL);
    Search search = {.plan = plan,
                     .budget = SEARCH_BUDGET,
                     .first_cut = state->cut,
                     .last_cut = state->cut,
                     .offer = compare};
    Hunt hunt = {.effects = effects,
                 .cursor = cursor,
                 .digester = digester,
                 .seen = seen,
                 .wanted = digester_digest(digester, &state->tree),
                 .search = &search};
    search.context = &hunt;
    g_autoptr(GArray) completed = loss_set_complete(set, state->cut, state->losses);
    /* A digest does not show times. */
    if (losses_have_times(effects, state->losses) && !losses_have_times(effects, completed))
        return ALLOWS_NOT;
    if (!plan_has_cut(plan, state->cut))
        return ALLOWS_NOT;
    compare(&hunt, state->cut, g_array_ref(completed));
    while (search.first_cut > MAX(0, state->cut - MAX_DISTANCE) &&
           !promises_something(trace_op(effects->trace, search.first_cut)))
        search.first_cut--;
    if (!hunt.is_found && state->cut && set->pending->len <= MAX_PENDING)
        search_run(&search);
    if (hunt.is_found)
        return ALLOWS_STATE;
    if (plan_rules_out(plan, state->cut, state->losses))
        return ALLOWS_NOT;
    g_autoptr(GArray) ops = losses_ops(effects, completed);
    g_autoptr(GArray) own_ops = losses_ops(effects, state->losses);
    return ops->len > own_ops->len ? ALLOWS_WITH_MORE : ALLOWS_NOT;
}
