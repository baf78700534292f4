/* Once a set is settled, two invariants hold among the effects that are pending at its cut:
 *
 * - Whatever depends on a lost effect is lost. A size that stopped short counts as lost here.
 * - Whatever a kept effect depends on is kept. A size that stopped short counts as kept here.
 *
 * So an open effect can still go either way, and a loss never has to overturn a keep. Dependencies
 * point backwards, so one pass in trace order spreads the losses, and one against it the keeps. */
#include "crashgen/model/loss_set.h"

#include "util/array.h"

LossSet *loss_set_new(const Plan *plan)
{
    LossSet *set = g_new(LossSet, 1);
    *set = (LossSet){.plan = plan,
                     .cut = -1,
                     .pending = g_array_new(false, false, sizeof(EffectId)),
                     .fates = g_new0(Fate, effects_count(plan->effects) + 1),
                     .stops = g_hash_table_new(NULL, NULL)};
    return set;
}

void loss_set_free(LossSet *set)
{
    g_array_unref(set->pending);
    g_free(set->fates);
    g_hash_table_unref(set->stops);
    g_free(set);
}

void loss_set_begin(LossSet *set, Seq cut)
{
    if (cut != set->cut) {
        ARRAY_EACH (EffectId, id, set->pending)
            set->fates[*id] = FATE_KEPT;
        plan_pending(set->plan, cut, set->pending);
        set->cut = cut;
    }
    ARRAY_EACH (EffectId, id, set->pending)
        set->fates[*id] = FATE_OPEN;
    if (g_hash_table_size(set->stops))
        g_hash_table_remove_all(set->stops);
}

void loss_set_keep(LossSet *set, EffectId id)
{
    if (set->fates[id] != FATE_OPEN)
        return;
    set->fates[id] = FATE_KEPT;
    set->has_new_keeps = true;
}

/* A size cannot stop short if the model commits it whole, nor between two sectors that persist
 * together. */
static bool can_stop_at(const Plan *plan, Loss loss)
{
    const Effects *effects = plan->effects;
    const Op *op = effect_op(effects, loss.effect);
    if (!plan_stop_count(plan, loss.effect))
        return false;
    if (op->kind != OP_WRITE || loss.stopped_at <= op->offset)
        return true;
    const EffectId first = effects_of_op(effects, effect_at(effects, loss.effect)->seq).first;
    const uint64_t sectors = loss.stopped_at / effects->sector - op->offset / effects->sector;
    return first + sectors >= loss.effect ||
           !(plan_order(plan, first + (EffectId)sectors) & ORDER_HOLDS_PREVIOUS);
}

void loss_set_lose(LossSet *set, Loss loss)
{
    if (set->fates[loss.effect] != FATE_OPEN)
        return;
    if (loss.stopped_at && !can_stop_at(set->plan, loss))
        loss.stopped_at = 0;
    set->has_new_losses = true;
    set->has_new_keeps |= loss.stopped_at != 0;
    set->fates[loss.effect] = loss.stopped_at ? FATE_STOPPED : FATE_LOST;
    if (loss.stopped_at)
        g_hash_table_insert(set->stops, GUINT_TO_POINTER(loss.effect),
                            GSIZE_TO_POINTER(loss.stopped_at));
}

void loss_set_keep_op(LossSet *set, Seq seq)
{
    EFFECTS_OF_OP (id, set->plan->effects, seq)
        loss_set_keep(set, id);
}

void loss_set_lose_op(LossSet *set, Seq seq)
{
    EFFECTS_OF_OP (id, set->plan->effects, seq)
        loss_set_lose(set, (Loss){id, 0});
}

static bool is_lost(Fate fate)
{
    return fate == FATE_LOST || fate == FATE_STOPPED;
}

/* The order that binds an effect at this cut. Once a sync log may hold it, it can overtake the
 * journal. */
static Order demands_of(const LossSet *set, EffectId id)
{
    const Plan *plan = set->plan;
    if (!plan->logged_at || plan->logged_at[id] > set->cut)
        return plan_order(plan, id);
    return effect_is_name(effect_at(plan->effects, id)) ? ORDER_FREE
                                                        : plan_order(plan, id) & ~ORDER_IN_JOURNAL;
}

static bool is_in_journal(const LossSet *set, EffectId id)
{
    return (plan_order(set->plan, id) & ORDER_IN_JOURNAL) == ORDER_IN_JOURNAL;
}

static bool holds_previous(const LossSet *set, EffectId id)
{
    return demands_of(set, id) & ORDER_HOLDS_PREVIOUS && set->plan->durable_at[id - 1] > set->cut;
}

static void drag_along(LossSet *set, EffectId id)
{
    g_assert(set->fates[id] != FATE_KEPT);
    set->fates[id] = FATE_LOST;
}

static void spread_losses(LossSet *set)
{
    const Fate *fates = set->fates;
    bool has_journal_ended = false;
    ARRAY_EACH (EffectId, id, set->pending) {
        const EffectList needs = effect_needs(set->plan->effects, *id);
        const Order demands = demands_of(set, *id);
        for (uint32_t i = 0; i < needs.count; i++)
            if (is_lost(fates[needs.ids[i]]))
                drag_along(set, *id);
        if ((has_journal_ended && demands & ORDER_AFTER_JOURNAL) ||
            (demands & ORDER_NEEDS_PREVIOUS && fates[*id] != FATE_STOPPED &&
             is_lost(fates[*id - 1])))
            drag_along(set, *id);
        if (!is_lost(fates[*id]))
            continue;
        has_journal_ended |= is_in_journal(set, *id);
        for (EffectId holder = *id; holds_previous(set, holder) && fates[holder - 1] != FATE_LOST;
             holder--)
            drag_along(set, holder - 1);
    }
}

static void spread_keeps(LossSet *set)
{
    const Fate *fates = set->fates;
    bool is_journal_needed = false;
    for (guint index = set->pending->len; index-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, index);
        const Order demands = demands_of(set, id);
        EffectId held = id;
        while (fates[held] == FATE_OPEN && holds_previous(set, held))
            held--;
        if ((is_journal_needed && is_in_journal(set, id)) || fates[held] == FATE_KEPT)
            loss_set_keep(set, id);
        if (fates[id] == FATE_OPEN || fates[id] == FATE_LOST)
            continue;
        is_journal_needed |= demands & ORDER_AFTER_JOURNAL;
        if (demands & ORDER_NEEDS_PREVIOUS && fates[id] == FATE_KEPT)
            loss_set_keep(set, id - 1);
        const EffectList needs = effect_needs(set->plan->effects, id);
        for (uint32_t i = 0; i < needs.count; i++)
            loss_set_keep(set, needs.ids[i]);
    }
}

void loss_set_settle(LossSet *set)
{
    if (set->has_new_losses)
        spread_losses(set);
    if (set->has_new_keeps)
        spread_keeps(set);
    set->has_new_losses = set->has_new_keeps = false;
}

static GArray *collect_losses(LossSet *set, bool with_open)
{
    loss_set_settle(set);
    GArray *losses = g_array_new(false, false, sizeof(Loss));
    ARRAY_EACH (EffectId, id, set->pending) {
        const Fate fate = set->fates[*id];
        if (fate == FATE_STOPPED)
            ARRAY_PUSH(losses, Loss, *id,
                       GPOINTER_TO_SIZE(g_hash_table_lookup(set->stops, GUINT_TO_POINTER(*id))));
        else if (fate == FATE_LOST || (with_open && fate == FATE_OPEN))
            ARRAY_PUSH(losses, Loss, *id, 0);
    }
    return losses;
}

GArray *loss_set_keep_rest(LossSet *set)
{
    return collect_losses(set, false);
}

GArray *loss_set_lose_rest(LossSet *set)
{
    return collect_losses(set, true);
}

GArray *loss_set_complete(LossSet *set, Seq cut, const GArray *losses)
{
    loss_set_begin(set, cut);
    ARRAY_EACH (const Loss, loss, losses)
        loss_set_lose(set, *loss);
    return loss_set_keep_rest(set);
}
