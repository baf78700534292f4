#include "crashgen/triage/shrink.h"

#include "util/array.h"
#include "util/interrupt.h"

/* Windows of failing cuts are mostly short, and a long stride could land in another one. */
enum { SINGLE_STEPS = 16, MAX_ROOTS = 32 };

/* Adopts the state if it fails alike. */
static bool try_state(Shrinker *shrinker, Seq cut, GArray *losses)
{
    if (shrinker->error || interrupt_signal()) {
        g_array_unref(losses);
        return false;
    }
    g_autoptr(State) state = judge_build(shrinker->judge, cut, losses);
    const Knowledge *known = judge_state(shrinker->judge, state, &shrinker->error);
    if (!known || g_strcmp0(known->verdict.kind, shrinker->kind) != 0)
        return false;
    state_free(shrinker->smallest);
    shrinker->smallest = g_steal_pointer(&state);
    return true;
}

bool shrink_by_restoring(Shrinker *shrinker, const Seq *ops, guint count)
{
    Draft *draft = shrinker->draft;
    const State *state = shrinker->smallest;
    draft_begin(draft, state->cut);
    for (guint i = 0; i < count; i++)
        draft_keep_op(draft, ops[i]);
    draft_settle(draft);
    ARRAY_EACH (const Loss, loss, state->losses)
        draft_lose(draft, *loss);
    return try_state(shrinker, state->cut, draft_keep_rest(draft));
}

static void restore_all_possible(Shrinker *shrinker)
{
    const Effects *effects = shrinker->judge->plan->effects;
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
                     draft_complete(shrinker->draft, cut, shrinker->smallest->losses));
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

static Seq first_lost(const Shrinker *shrinker)
{
    const Loss *loss = &g_array_index(shrinker->smallest->losses, Loss, 0);
    return effect_at(shrinker->judge->plan->effects, loss->effect)->seq;
}

void shrink_losses(Shrinker *shrinker)
{
    restore_all_possible(shrinker);
    if (!shrinker->smallest->losses->len)
        return;
    bisect_cut(shrinker, first_lost(shrinker) - 1);
    restore_all_possible(shrinker);
}

static bool has_same_promises(const Shrinker *shrinker, Seq earlier)
{
    const Judge *judge = shrinker->judge;
    const Seq cut = shrinker->smallest->cut;
    for (Seq seq = earlier + 1; seq <= cut; seq++)
        if (trace_op(judge->plan->trace, seq)->kind == OP_ACK)
            return false;
    return checker_promises(judge->checker, earlier) == checker_promises(judge->checker, cut);
}

void shrink_to_prefix(Shrinker *shrinker)
{
    if (shrinker->smallest->losses->len) {
        const Seq before = first_lost(shrinker) - 1;
        if (!has_same_promises(shrinker, before) || !try_cut(shrinker, before))
            return;
    }
    for (Seq steps = 0, stride = 1; shrinker->smallest->cut > 0; steps++) {
        const Seq cut = MAX(0, shrinker->smallest->cut - stride);
        if (!try_cut(shrinker, cut)) {
            bisect_cut(shrinker, cut);
            return;
        }
        stride *= steps < SINGLE_STEPS ? 1 : 2;
    }
}

GArray *losses_roots(Draft *draft, const State *state)
{
    const Effects *effects = draft->plan->effects;
    GArray *roots = ARRAY_NEW(Seq);
    draft_begin(draft, state->cut);
    Seq current = 0;
    ARRAY_EACH (const Loss, loss, state->losses) {
        const Seq seq = effect_at(effects, loss->effect)->seq;
        if (seq != current && roots->len && ARRAY_LAST(roots, Seq) == current)
            draft_settle(draft);
        current = seq;
        if (draft->fates[loss->effect] != FATE_OPEN)
            continue;
        if (!roots->len || ARRAY_LAST(roots, Seq) != seq) {
            if (roots->len == MAX_ROOTS)
                break;
            g_array_append_val(roots, seq);
        }
        draft_lose(draft, *loss);
    }
    return roots;
}
