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
                     .fates = g_new0(Fate, effects_id_count(plan->effects)),
                     .decided_times = ARRAY_NEW(EffectId),
                     .stops = g_hash_table_new(NULL, NULL)};
    for (EffectId id = plan->effects->first_times[0]; id < effects_id_count(plan->effects); id++)
        set->fates[id] = FATE_OPEN;
    return set;
}

void loss_set_free(LossSet *set)
{
    g_array_unref(set->pending);
    g_array_unref(set->decided_times);
    g_free(set->fates);
    g_hash_table_unref(set->stops);
    g_free(set);
}

void loss_set_begin_between(LossSet *set, Seq kept, Seq last, Seq cut)
{
    if (cut != set->cut || kept != set->kept || last != set->last) {
        ARRAY_EACH (EffectId, id, set->pending)
            set->fates[*id] = FATE_KEPT;
        plan_pending_between(set->plan, kept, last, cut, set->pending);
        set->last = last;
        set->kept = kept;
        set->cut = cut;
    }
    ARRAY_EACH (EffectId, id, set->pending)
        set->fates[*id] = FATE_OPEN;
    ARRAY_EACH (EffectId, id, set->decided_times)
        set->fates[*id] = FATE_OPEN;
    g_array_set_size(set->decided_times, 0);
    set->is_stale = false;
    if (g_hash_table_size(set->stops))
        g_hash_table_remove_all(set->stops);
}

void loss_set_begin(LossSet *set, Seq cut)
{
    loss_set_begin_between(set, 0, cut, cut);
}

void loss_set_begin_after(LossSet *set, Seq kept, Seq cut)
{
    loss_set_begin_between(set, kept, cut, cut);
}

void loss_set_begin_at(LossSet *set, Seq seq, Seq cut)
{
    const Plan *plan = set->plan;
    loss_set_begin_between(set, seq - 1,
                           plan->order ? cut : MIN(plan->effects->last_needed[seq], cut), cut);
}

static void decide_times(LossSet *set, EffectId id, Fate fate)
{
    if (set->fates[id] != FATE_OPEN || effect_at(set->plan->effects, id)->seq > set->cut ||
        set->plan->durable_at[id] <= set->cut)
        return;
    set->fates[id] = fate;
    g_array_append_val(set->decided_times, id);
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
    set->is_stale |= loss.is_stale;
    if (set->fates[loss.effect] != FATE_OPEN)
        return;
    if (effect_at(set->plan->effects, loss.effect)->part == PART_TIMES) {
        decide_times(set, loss.effect, FATE_LOST);
        return;
    }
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
    if (set->plan->effects->times_of_op[seq])
        decide_times(set, set->plan->effects->times_of_op[seq], FATE_KEPT);
}

void loss_set_lose_op(LossSet *set, Seq seq)
{
    EFFECTS_OF_OP (id, set->plan->effects, seq)
        loss_set_lose(set, (Loss){.effect = id});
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

/* The first effect that finds this one in the journal before it; NOT_IN_JOURNAL if none does. */
#define NOT_IN_JOURNAL UINT32_MAX
static EffectId in_journal_from(const Plan *plan, EffectId id)
{
    if ((plan_order(plan, id) & ORDER_IN_JOURNAL) == ORDER_IN_JOURNAL)
        return id + 1;
    return plan->written_at && plan->written_at[id] != SEQ_NEVER
               ? plan->effects->through[plan->written_at[id]]
               : NOT_IN_JOURNAL;
}

static uint8_t volume_of(const LossSet *set, EffectId id)
{
    return effect_at(set->plan->effects, id)->volume;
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
    EffectId journal_ends[MAX_VOLUMES];
    for (size_t i = 0; i < MAX_VOLUMES; i++)
        journal_ends[i] = NOT_IN_JOURNAL;
    ARRAY_EACH (EffectId, id, set->pending) {
        const EffectList needs = effect_needs(set->plan->effects, *id);
        const Order demands = demands_of(set, *id);
        EffectId *journal_end = &journal_ends[volume_of(set, *id)];
        for (uint32_t i = 0; i < needs.count; i++)
            if (is_lost(fates[needs.ids[i]]))
                drag_along(set, *id);
        if ((*id >= *journal_end && demands & ORDER_AFTER_JOURNAL) ||
            (demands & ORDER_NEEDS_PREVIOUS && fates[*id] != FATE_STOPPED &&
             is_lost(fates[*id - 1])))
            drag_along(set, *id);
        if (!is_lost(fates[*id]))
            continue;
        *journal_end = MIN(*journal_end, in_journal_from(set->plan, *id));
        for (EffectId holder = *id; holds_previous(set, holder) && fates[holder - 1] != FATE_LOST;
             holder--)
            drag_along(set, holder - 1);
    }
}

static void spread_keeps(LossSet *set)
{
    const Fate *fates = set->fates;
    EffectId journals_needed[MAX_VOLUMES] = {0}; /* by the latest such effect */
    for (guint index = set->pending->len; index-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, index);
        const Order demands = demands_of(set, id);
        EffectId held = id, *journal_needed = &journals_needed[volume_of(set, id)];
        while (fates[held] == FATE_OPEN && holds_previous(set, held))
            held--;
        if (in_journal_from(set->plan, id) <= *journal_needed || fates[held] == FATE_KEPT)
            loss_set_keep(set, id);
        if (fates[id] == FATE_OPEN || fates[id] == FATE_LOST)
            continue;
        if (demands & ORDER_AFTER_JOURNAL)
            *journal_needed = MAX(*journal_needed, id);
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

/* In a journal, the times up to the last thing that is kept there are kept too. */
static void find_kept_times(const LossSet *set, bool with_open, Seq kept_through[MAX_VOLUMES])
{
    const Effects *effects = set->plan->effects;
    if (!set->plan->order)
        return;
    ARRAY_EACH (const EffectId, id, set->pending) {
        const Fate fate = set->fates[*id];
        if (fate != FATE_LOST && !(with_open && fate == FATE_OPEN) &&
            demands_of(set, *id) & ORDER_AFTER_JOURNAL)
            kept_through[volume_of(set, *id)] = effect_at(effects, *id)->seq;
    }
    ARRAY_EACH (const EffectId, id, set->decided_times) {
        Seq *kept = &kept_through[volume_of(set, *id)];
        if (set->fates[*id] == FATE_KEPT)
            *kept = MAX(*kept, effect_at(effects, *id)->seq);
    }
}

/* For each file, the first of its times that are later than `kept_through` and not durable. */
static GArray *times_after(const LossSet *set, const Seq kept_through[MAX_VOLUMES])
{
    const Effects *effects = set->plan->effects;
    GArray *found = ARRAY_NEW(EffectId);
    for (Ino ino = INO_ROOT; ino <= effects->trace->last_ino; ino++) {
        const EffectId end = effects->first_times[ino + 1];
        EffectId low = effects->first_times[ino];
        for (EffectId high = end; low < high;) {
            const EffectId middle = low + (high - low) / 2;
            if (set->plan->durable_at[middle] <= set->cut ||
                effect_at(effects, middle)->seq <= kept_through[volume_of(set, middle)])
                low = middle + 1;
            else
                high = middle;
        }
        if (low < end && effect_at(effects, low)->seq <= set->cut)
            g_array_append_val(found, low);
    }
    return found;
}

GArray *loss_set_losable_times(LossSet *set)
{
    Seq kept_through[MAX_VOLUMES] = {0};
    loss_set_settle(set);
    find_kept_times(set, false, kept_through);
    return times_after(set, kept_through);
}

/* `losses` is in order, and may be very long. */
static void merge_losses(const Effects *effects, GArray *losses, GArray *more)
{
    g_array_sort_with_data(more, losses_compare, (void *)effects);
    guint own = losses->len, left = more->len;
    Loss *all = (Loss *)(void *)g_array_set_size(losses, own + left)->data;
    while (left) {
        const Loss *next = &g_array_index(more, Loss, left - 1);
        const guint place = own + left - 1;
        if (own && losses_compare(&all[own - 1], next, (void *)effects) > 0)
            all[place] = all[--own];
        else
            all[place] = g_array_index(more, Loss, --left);
    }
}

/* A journal that lacks one time lacks all the later ones. */
static void collect_times(const LossSet *set, bool with_open, GArray *losses)
{
    g_autoptr(GArray) times = ARRAY_NEW(Loss);
    const Effects *effects = set->plan->effects;
    Seq kept_through[MAX_VOLUMES] = {0}, ends[MAX_VOLUMES];
    find_kept_times(set, with_open, kept_through);
    for (size_t i = 0; i < MAX_VOLUMES; i++)
        ends[i] = SEQ_NEVER;
    ARRAY_EACH (const EffectId, id, set->decided_times) {
        const Effect *effect = effect_at(effects, *id);
        if (set->fates[*id] != FATE_LOST || effect->seq <= kept_through[effect->volume])
            continue;
        if (set->plan->order)
            ends[effect->volume] = MIN(ends[effect->volume], effect->seq - 1);
        else
            ARRAY_PUSH(times, Loss, .effect = *id);
    }
    g_autoptr(GArray) later = set->plan->order ? times_after(set, ends) : ARRAY_NEW(EffectId);
    ARRAY_EACH (const EffectId, id, later)
        ARRAY_PUSH(times, Loss, .effect = *id);
    merge_losses(effects, losses, times);
}

static GArray *collect_losses(LossSet *set, bool with_open)
{
    loss_set_settle(set);
    GArray *losses = g_array_new(false, false, sizeof(Loss));
    Loss found[64];
    guint count = 0;
    ARRAY_EACH (EffectId, id, set->pending) {
        const Fate fate = set->fates[*id];
        if (!is_lost(fate) && !(with_open && fate == FATE_OPEN))
            continue;
        gpointer stop =
            fate == FATE_STOPPED ? g_hash_table_lookup(set->stops, GUINT_TO_POINTER(*id)) : NULL;
        found[count++] = (Loss){.effect = *id, .stopped_at = GPOINTER_TO_SIZE(stop)};
        if (count == G_N_ELEMENTS(found)) {
            g_array_append_vals(losses, found, count);
            count = 0;
        }
    }
    g_array_append_vals(losses, found, count);
    if (set->decided_times->len)
        collect_times(set, with_open, losses);
    if (set->is_stale)
        losses_make_stale(set->plan->effects, losses);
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
