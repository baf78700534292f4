#include "crashgen/sampling/sampling.h"
#include "tests/support/scenario.h"
#include "trace/tree/digest.h"

typedef struct {
    const Effects *effects;
    Cursor cursor;
    Digester *digester;
    GHashTable *digests, *dumps;
} Collector;

static Offer collect(void *context, Seq cut, GArray *losses)
{
    Collector *collector = context;
    g_autoptr(State) state = state_new(collector->effects, &collector->cursor, cut, losses);
    if (!g_hash_table_add(collector->digests,
                          hash_key(digester_digest(collector->digester, &state->tree))))
        return OFFER_SEEN;
    g_hash_table_add(collector->dumps, tree_dump(&state->tree));
    return OFFER_NEW;
}

GHashTable *state_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

GHashTable *allowed_states(const Trace *trace, const char *model)
{
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named(model, NULL));
    g_autoptr(Digester) digester = digester_new();
    g_autoptr(GHashTable) digests = hash_table_new(NULL);
    Collector collector = {effects, cursor_new(trace), digester, digests, state_set_new()};
    Search search = {.plan = plan,
                     .budget = STATES_ALL,
                     .offer = collect,

                     .context = &collector};
    if (!search_run(&search))
        g_error("the search was not exhaustive");
    cursor_clear(&collector.cursor);
    return collector.dumps;
}

const char *state_missing_from(GHashTable *some, GHashTable *all)
{
    GHashTableIter each;
    gpointer dump;
    for (g_hash_table_iter_init(&each, some); g_hash_table_iter_next(&each, &dump, NULL);)
        if (!g_hash_table_contains(all, dump))
            return dump;
    return NULL;
}
