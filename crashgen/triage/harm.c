#include "crashgen/triage/harm.h"

#include "crashgen/sampling/allowance.h"
#include "crashgen/triage/shrink.h"
#include "util/interrupt.h"

Harm harm_of_failure(Evaluator *evaluator, const State *state, bool workload_has_acks,
                     GError **error)
{
    const Verdict *verdict = &evaluator_entry(evaluator, state)->verdict;
    if (verdict->harm)
        return verdict->harm;
    if (!tree_inode(&state->tree, INO_ACKS)->size)
        return workload_has_acks ? HARM_EARLY : HARM_UNUSABLE;
    if (!verdict->wait_status) /* it hangs */
        return HARM_UNUSABLE;
    /* A checker that is content once the acks are gone was missing something that they promise. */
    g_autoptr(State) unpromised = state_fork(state);
    inode_resize(tree_edit(&unpromised->tree, INO_ACKS), 0);
    evaluator_identify(evaluator, unpromised);
    const Verdict *without_acks =
        interrupt_signal() ? verdict : evaluator_check(evaluator, unpromised, error);
    if (!without_acks)
        return HARM_UNKNOWN;
    if (without_acks->symptom != verdict->symptom)
        return HARM_LOST;
    const Effects *effects = evaluator->plan->effects;
    return earliest_telling_cut(effects, state) > state_first_lost(effects, state) ? HARM_DAMAGED
                                                                                   : HARM_UNUSABLE;
}

static bool allows_failure(Evaluator *evaluator, const Model *model, const State *state,
                           bool *allows, GError **error)
{
    const Effects *effects = evaluator->plan->effects;
    g_autoptr(Plan) plan = plan_new(effects, model);
    g_autoptr(LossSet) set = loss_set_new(plan);
    g_autoptr(State) nearest =
        evaluator_build(evaluator, state->cut, loss_set_complete(set, state->cut, state->losses));
    *allows = false;
    if (!plan_rules_out(plan, state->cut, state->losses) && !interrupt_signal()) {
        const Verdict *verdict = evaluator_check(evaluator, nearest, error);
        if (!verdict)
            return false;
        *allows = verdict->symptom == evaluator_entry(evaluator, state)->verdict.symptom;
    }
    if (!*allows)
        *allows = model_allows(model, effects, &evaluator->cursor, evaluator->digester, state) ==
                  ALLOWS_STATE;
    return true;
}

char *filesystems_allowing(Evaluator *evaluator, const State *state, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Model *model = all_models; model->name; model++) {
        bool allows = false;
        if (model->is_filesystem && !allows_failure(evaluator, model, state, &allows, error))
            return NULL;
        if (allows)
            g_string_append_printf(names, "%s%s", names->len ? "," : "", model->name);
    }
    return g_strdup(names->str);
}
