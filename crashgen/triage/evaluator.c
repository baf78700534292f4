#include "crashgen/triage/evaluator.h"

#include "util/array.h"

static void cache_entry_free(void *entry)
{
    verdict_clear(&((CacheEntry *)entry)->verdict);
    g_free(entry);
}

GHashTable *verdict_cache_new(void)
{
    return hash_table_new(cache_entry_free);
}

Evaluator evaluator_new(const Plan *plan, Checker *checker, GHashTable *known)
{
    return (Evaluator){plan,           checker, g_hash_table_ref(known), cursor_new(plan->trace),
                       digester_new(), 0};
}

void evaluator_clear(Evaluator *evaluator)
{
    g_hash_table_unref(evaluator->known);
    cursor_clear(&evaluator->cursor);
    digester_free(evaluator->digester);
}

void evaluator_identify(Evaluator *evaluator, State *state)
{
    /* A digester remembers the bytes of the trees before, and a patch's go with its state. */
    g_autoptr(Digester) own = state->patch ? digester_new() : NULL;
    state->digest = digester_digest(own ?: evaluator->digester, &state->tree) +
                    checker_promises(evaluator->checker, state->cut);
}

State *evaluator_build(Evaluator *evaluator, Seq cut, GArray *losses)
{
    State *state = state_new(evaluator->plan->effects, &evaluator->cursor, cut, losses);
    evaluator_identify(evaluator, state);
    return state;
}

CacheEntry *evaluator_entry(Evaluator *evaluator, Hash digest)
{
    CacheEntry *entry = g_hash_table_lookup(evaluator->known, &digest);
    if (!entry)
        g_hash_table_insert(evaluator->known, hash_key(digest), entry = g_new0(CacheEntry, 1));
    return entry;
}

void cache_entry_set(CacheEntry *entry, const Verdict *verdict)
{
    verdict_clear(&entry->verdict);
    entry->verdict =
        (Verdict){verdict->kind, verdict->kind ? g_strdup(verdict->output) : NULL, false};
    entry->has_verdict = true;
}

CacheEntry *evaluator_check(Evaluator *evaluator, const State *state, GError **error)
{
    CacheEntry *entry = evaluator_entry(evaluator, state->digest);
    if (entry->has_verdict)
        return entry;
    g_auto(Verdict) verdict = {0};
    if (!evaluator->checker->check(evaluator->checker, state, &verdict, error))
        return NULL;
    evaluator->runs += !verdict.is_reused;
    cache_entry_set(entry, &verdict);
    return entry;
}

bool evaluator_check_final(Evaluator *evaluator, Verdict *verdict, GError **error)
{
    g_autoptr(State) state = state_new(evaluator->plan->effects, &evaluator->cursor,
                                       evaluator->plan->trace->last, ARRAY_NEW(Loss));
    g_auto(Verdict) own = {0};
    verdict = verdict ?: &own;
    if (!evaluator->checker->check(evaluator->checker, state, verdict, error))
        return false;
    evaluator->runs++;
    return !verdict->kind ||
           fail(error,
                "the checker fails on the final state, with nothing lost, so its verdicts "
                "would prove nothing. It says (%s):\n%s",
                verdict->kind, g_strchomp(verdict->output));
}
