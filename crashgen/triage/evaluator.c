#include "crashgen/triage/evaluator.h"

#include "util/array.h"

static void knowledge_free(void *knowledge)
{
    verdict_clear(&((Knowledge *)knowledge)->verdict);
    g_free(knowledge);
}

GHashTable *knowledge_table_new(void)
{
    return hash_table_new(knowledge_free);
}

Judge judge_new(const Plan *plan, Checker *checker, GHashTable *known)
{
    return (Judge){plan,           checker, g_hash_table_ref(known), cursor_new(plan->trace),
                   digester_new(), 0};
}

void judge_clear(Judge *judge)
{
    g_hash_table_unref(judge->known);
    cursor_clear(&judge->cursor);
    digester_free(judge->digester);
}

void judge_identify(Judge *judge, State *state)
{
    /* A digester remembers the bytes of the trees before, and a patch's go with its state. */
    g_autoptr(Digester) own = state->patch ? digester_new() : NULL;
    state->digest = digester_digest(own ?: judge->digester, &state->tree) +
                    checker_promises(judge->checker, state->cut);
}

State *judge_build(Judge *judge, Seq cut, GArray *losses)
{
    State *state = state_new(judge->plan->effects, &judge->cursor, cut, losses);
    judge_identify(judge, state);
    return state;
}

Knowledge *judge_recall(Judge *judge, Hash digest)
{
    Knowledge *knowledge = g_hash_table_lookup(judge->known, &digest);
    if (!knowledge)
        g_hash_table_insert(judge->known, hash_key(digest), knowledge = g_new0(Knowledge, 1));
    return knowledge;
}

void knowledge_learn(Knowledge *knowledge, const Verdict *verdict)
{
    verdict_clear(&knowledge->verdict);
    knowledge->verdict =
        (Verdict){verdict->kind, verdict->kind ? g_strdup(verdict->output) : NULL, false};
    knowledge->has_verdict = true;
}

Knowledge *judge_state(Judge *judge, const State *state, GError **error)
{
    Knowledge *knowledge = judge_recall(judge, state->digest);
    if (knowledge->has_verdict)
        return knowledge;
    g_auto(Verdict) verdict = {0};
    if (!judge->checker->judge(judge->checker, state, &verdict, error))
        return NULL;
    judge->runs += !verdict.is_reused;
    knowledge_learn(knowledge, &verdict);
    return knowledge;
}

bool judge_final_state(Judge *judge, Verdict *verdict, GError **error)
{
    g_autoptr(State) state =
        state_new(judge->plan->effects, &judge->cursor, judge->plan->trace->last, ARRAY_NEW(Loss));
    g_auto(Verdict) own = {0};
    verdict = verdict ?: &own;
    if (!judge->checker->judge(judge->checker, state, verdict, error))
        return false;
    judge->runs++;
    return !verdict->kind ||
           fail(error,
                "the checker fails on the final state, with nothing lost, so its verdicts "
                "would prove nothing. It says (%s):\n%s",
                verdict->kind, g_strchomp(verdict->output));
}
