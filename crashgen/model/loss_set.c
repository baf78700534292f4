#include "crashgen/model/loss_set.h"

#include "util/array.h"

Draft *draft_new(const Plan *plan)
{
    Draft *draft = g_new(Draft, 1);
    *draft = (Draft){plan, -1, g_array_new(false, false, sizeof(EffectId)),
                     g_new0(Fate, effects_count(plan->effects) + 1), g_hash_table_new(NULL, NULL)};
    return draft;
}

void draft_free(Draft *draft)
{
    g_array_unref(draft->pending);
    g_free(draft->fates);
    g_hash_table_unref(draft->stops);
    g_free(draft);
}

void draft_begin(Draft *draft, Seq cut)
{
    if (cut != draft->cut) {
        ARRAY_EACH (EffectId, id, draft->pending)
            draft->fates[*id] = FATE_KEPT;
        plan_pending(draft->plan, cut, draft->pending);
        draft->cut = cut;
    }
    ARRAY_EACH (EffectId, id, draft->pending)
        draft->fates[*id] = FATE_OPEN;
    if (g_hash_table_size(draft->stops))
        g_hash_table_remove_all(draft->stops);
}

void draft_keep(Draft *draft, EffectId id)
{
    if (draft->fates[id] != FATE_OPEN)
        return;
    draft->fates[id] = FATE_KEPT;
    draft->has_new_keeps = true;
}

/* Not in what is whole or absent, nor between two sectors that persist together. */
static bool can_stop_at(const Plan *plan, Loss loss)
{
    const Effects *effects = plan->effects;
    const Op *op = effect_op(effects, loss.effect);
    if (!plan_stop_count(plan, loss.effect))
        return false;
    if (op->kind != OP_WRITE || loss.stopped_at <= op->offset)
        return true;
    const EffectId first = effects->through[effect_at(effects, loss.effect)->seq - 1];
    const uint64_t sectors = loss.stopped_at / effects->sector - op->offset / effects->sector;
    return first + sectors >= loss.effect ||
           !(plan_order(plan, first + (EffectId)sectors) & ORDER_HOLDS_PREVIOUS);
}

void draft_lose(Draft *draft, Loss loss)
{
    if (draft->fates[loss.effect] != FATE_OPEN)
        return;
    if (loss.stopped_at && !can_stop_at(draft->plan, loss))
        loss.stopped_at = 0;
    draft->has_new_losses = true;
    draft->has_new_keeps |= loss.stopped_at != 0;
    draft->fates[loss.effect] = loss.stopped_at ? FATE_STOPPED : FATE_LOST;
    if (loss.stopped_at)
        g_hash_table_insert(draft->stops, GUINT_TO_POINTER(loss.effect),
                            GSIZE_TO_POINTER(loss.stopped_at));
}

void draft_keep_op(Draft *draft, Seq seq)
{
    const EffectId *through = draft->plan->effects->through;
    for (EffectId id = through[seq - 1]; id < through[seq]; id++)
        draft_keep(draft, id);
}

void draft_lose_op(Draft *draft, Seq seq)
{
    const EffectId *through = draft->plan->effects->through;
    for (EffectId id = through[seq - 1]; id < through[seq]; id++)
        draft_lose(draft, (Loss){id, 0});
}

static bool is_lost(Fate fate)
{
    return fate == FATE_LOST || fate == FATE_STOPPED;
}

/* What an effect demands at this cut. */
static Order demands_of(const Draft *draft, EffectId id)
{
    const Plan *plan = draft->plan;
    if (!plan->logged_at || plan->logged_at[id] > draft->cut)
        return plan_order(plan, id);
    return effect_is_name(effect_at(plan->effects, id)) ? ORDER_FREE
                                                        : plan_order(plan, id) & ~ORDER_IN_JOURNAL;
}

static bool is_in_journal(const Draft *draft, EffectId id)
{
    return (plan_order(draft->plan, id) & ORDER_IN_JOURNAL) == ORDER_IN_JOURNAL;
}

static bool holds_previous(const Draft *draft, EffectId id)
{
    return demands_of(draft, id) & ORDER_HOLDS_PREVIOUS &&
           draft->plan->durable_at[id - 1] > draft->cut;
}

static void spread_losses(Draft *draft)
{
    Fate *fates = draft->fates;
    bool has_journal_ended = false;
    ARRAY_EACH (EffectId, id, draft->pending) {
        const EffectList needs = effect_needs(draft->plan->effects, *id);
        const Order demands = demands_of(draft, *id);
        for (uint32_t i = 0; i < needs.count; i++)
            if (is_lost(fates[needs.ids[i]]))
                fates[*id] = FATE_LOST;
        if ((has_journal_ended && demands & ORDER_AFTER_JOURNAL) ||
            (demands & ORDER_NEEDS_PREVIOUS && fates[*id] != FATE_STOPPED &&
             is_lost(fates[*id - 1])))
            fates[*id] = FATE_LOST;
        if (!is_lost(fates[*id]))
            continue;
        has_journal_ended |= is_in_journal(draft, *id);
        for (EffectId holder = *id; holds_previous(draft, holder) && fates[holder - 1] != FATE_LOST;
             holder--)
            fates[holder - 1] = FATE_LOST;
    }
}

static void spread_keeps(Draft *draft)
{
    const Fate *fates = draft->fates;
    bool is_journal_needed = false;
    for (guint index = draft->pending->len; index-- > 0;) {
        const EffectId id = g_array_index(draft->pending, EffectId, index);
        const Order demands = demands_of(draft, id);
        EffectId held = id;
        while (fates[held] == FATE_OPEN && holds_previous(draft, held))
            held--;
        if ((is_journal_needed && is_in_journal(draft, id)) || fates[held] == FATE_KEPT)
            draft_keep(draft, id);
        if (fates[id] == FATE_OPEN || fates[id] == FATE_LOST)
            continue;
        is_journal_needed |= demands & ORDER_AFTER_JOURNAL;
        if (demands & ORDER_NEEDS_PREVIOUS && fates[id] == FATE_KEPT)
            draft_keep(draft, id - 1);
        const EffectList needs = effect_needs(draft->plan->effects, id);
        for (uint32_t i = 0; i < needs.count; i++)
            draft_keep(draft, needs.ids[i]);
    }
}

void draft_settle(Draft *draft)
{
    if (draft->has_new_losses)
        spread_losses(draft);
    if (draft->has_new_keeps)
        spread_keeps(draft);
    draft->has_new_losses = draft->has_new_keeps = false;
}

static GArray *collect_losses(Draft *draft, bool with_open)
{
    draft_settle(draft);
    GArray *losses = g_array_new(false, false, sizeof(Loss));
    ARRAY_EACH (EffectId, id, draft->pending) {
        const Fate fate = draft->fates[*id];
        if (fate == FATE_STOPPED)
            ARRAY_PUSH(losses, Loss, *id,
                       GPOINTER_TO_SIZE(g_hash_table_lookup(draft->stops, GUINT_TO_POINTER(*id))));
        else if (fate == FATE_LOST || (with_open && fate == FATE_OPEN))
            ARRAY_PUSH(losses, Loss, *id, 0);
    }
    return losses;
}

GArray *draft_keep_rest(Draft *draft)
{
    return collect_losses(draft, false);
}

GArray *draft_lose_rest(Draft *draft)
{
    return collect_losses(draft, true);
}

GArray *draft_complete(Draft *draft, Seq cut, const GArray *losses)
{
    draft_begin(draft, cut);
    ARRAY_EACH (const Loss, loss, losses)
        draft_lose(draft, *loss);
    return draft_keep_rest(draft);
}
