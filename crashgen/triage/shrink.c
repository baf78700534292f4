#include "crashgen/triage/shrink.h"

#include "util/array.h"
#include "util/interrupt.h"

/* Windows of failing cuts are mostly short, and a long stride could land in another one. */
enum { SINGLE_STEPS = 16, MAX_ROOTS = 32 };

/* Adopts the state if it fails alike. */
static bool try_state(Shrinker *shrinker, Seq cut, GArray *losses)
{
    if (shrinker->error || interrupt_signal() || evaluator_is_out_of_time(shrinker->evaluator) ||
        !plan_has_cut(shrinker->evaluator->plan, cut) || cut < shrinker->evaluator->first_cut) {
        g_array_unref(losses);
        return false;
    }
    g_autoptr(State) state = evaluator_build(shrinker->evaluator, cut, losses);
    const Verdict *verdict = evaluator_check(shrinker->evaluator, state, &shrinker->error);
    if (!verdict || verdict->symptom != shrinker->symptom)
        return false;
    state_free(shrinker->smallest);
    shrinker->smallest = g_steal_pointer(&state);
    return true;
}

bool shrink_by_restoring(Shrinker *shrinker, const Seq *ops, guint count)
{
    LossSet *set = shrinker->set;
    const State *state = shrinker->smallest;
    loss_set_begin(set, state->cut);
    for (guint i = 0; i < count; i++)
        loss_set_keep_op(set, ops[i]);
    loss_set_settle(set);
    ARRAY_EACH (const Loss, loss, state->losses)
        loss_set_lose(set, *loss);
    return try_state(shrinker, state->cut, loss_set_keep_rest(set));
}

static void restore_all_possible(Shrinker *shrinker)
{
    const Effects *effects = shrinker->evaluator->plan->effects;
    for (guint chunk = G_MAXUINT;;) {
        g_autoptr(GArray) ops = losses_ops(effects, shrinker->smallest->losses);
        chunk = MIN(chunk, ops->len);
        bool has_shrunk = false;
        for (guint first = 0; first < ops->len; first += chunk)
            has_shrunk |= shrink_by_restoring(shrinker, &g_array_index(ops, Seq, first),
                                              MIN(chunk, ops->len - first));
        if (chunk <= 1 && !has_shrunk)
            return;
        chunk = (chunk + 1) / 2;
    }
}

static bool try_cut(Shrinker *shrinker, Seq cut)
{
    return try_state(shrinker, cut,
                     loss_set_complete(shrinker->set, cut, shrinker->smallest->losses));
}

/* Finds a cut that fails while the one before it does not, above `passing`. */
static void bisect_cut(Shrinker *shrinker, Seq passing)
{
    while (passing + 1 < shrinker->smallest->cut) {
        const Seq middle = passing + (shrinker->smallest->cut - passing) / 2;
        if (!try_cut(shrinker, middle))
            passing = middle;
    }
}

Seq last_ack(const Trace *trace, Seq cut)
{
    while (cut > 0 && trace_op(trace, cut)->kind != OP_ACK)
        cut--;
    return cut;
}

Seq earliest_telling_cut(const Effects *effects, const State *state)
{
    const Seq first_lost = state_first_lost(effects, state);
    for (Seq seq = first_lost + 1; seq <= state->cut; seq++)
        if (trace_op(effects->trace, seq)->kind == OP_ACK)
            return seq;
    return first_lost;
}

void shrink_losses(Shrinker *shrinker)
{
    const Plan *plan = shrinker->evaluator->plan;
    restore_all_possible(shrinker);
    const State *state = shrinker->smallest;
    if (!state->losses->len)
        return;
    const Seq by_acks = shrinker->acks == KEEP_ALL_ACKS ? last_ack(plan->trace, state->cut) : 0;
    const Seq by_loss = shrinker->acks == KEEP_NO_ACK ? state_first_lost(plan->effects, state)
                                                      : earliest_telling_cut(plan->effects, state);
    bisect_cut(shrinker, MAX(by_loss, by_acks) - 1);
    restore_all_possible(shrinker);
}

/* To the first cut, from `earliest` on, of the run of failing ones. */
static void walk_back(Shrinker *shrinker, Seq earliest)
{
    for (Seq steps = 0, stride = 1; shrinker->smallest->cut > earliest; steps++) {
        const Seq cut = MAX(earliest, shrinker->smallest->cut - stride);
        if (!try_cut(shrinker, cut)) {
            bisect_cut(shrinker, cut);
            return;
        }
        stride *= steps < SINGLE_STEPS ? 1 : 2;
    }
}

Seq shrink_to_prefix(Shrinker *shrinker)
{
    const Evaluator *evaluator = shrinker->evaluator;
    const Seq cut = shrinker->smallest->cut, ack = last_ack(evaluator->plan->trace, cut);
    if (shrinker->smallest->losses->len) {
        const Seq before = state_first_lost(evaluator->plan->effects, shrinker->smallest) - 1;
        const bool has_same_promises =
            before >= ack && checker_promises(evaluator->checker, before) ==
                                 checker_promises(evaluator->checker, cut);
        if (!has_same_promises || !try_cut(shrinker, before))
            return 0;
    }
    walk_back(shrinker, ack);
    if (shrinker->smallest->cut > ack)
        return shrinker->smallest->cut;
    State *with_acks = state_fork(shrinker->smallest);
    walk_back(shrinker, 0);
    const Seq opener = shrinker->smallest->cut;
    state_free(shrinker->smallest);
    shrinker->smallest = with_acks;
    return opener;
}

GArray *losses_roots(LossSet *set, const State *state)
{
    const Effects *effects = set->plan->effects;
    GArray *roots = ARRAY_NEW(Seq);
    loss_set_begin(set, state->cut);
    Seq current = 0;
    ARRAY_EACH (const Loss, loss, state->losses) {
        const Seq seq = effect_at(effects, loss->effect)->seq;
        if (seq != current && roots->len && ARRAY_LAST(roots, Seq) == current)
            loss_set_settle(set);
        current = seq;
        if (set->fates[loss->effect] != FATE_OPEN)
            continue;
        if (!roots->len || ARRAY_LAST(roots, Seq) != seq) {
            if (roots->len == MAX_ROOTS)
                break;
            g_array_append_val(roots, seq);
        }
        loss_set_lose(set, *loss);
    }
    return roots;
}
