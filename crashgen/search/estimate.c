/* About how many states a plan has, so that a search for all of them can be refused at once. */
#include "crashgen/search/search.h"
#include "util/array.h"

static Seq busiest_cut(const Plan *plan)
{
    const Seq last = plan->trace->last;
    g_autofree int32_t *change = g_new0(int32_t, last + 2);
    for (EffectId id = 0; id < effects_count(plan->effects); id++) {
        const Effect *effect = effect_at(plan->effects, id);
        change[effect->seq] += !effect->is_unchanged;
        change[MIN(plan->durable_at[id], last + 1)] -= !effect->is_unchanged;
    }
    Seq busiest = 0;
    for (Seq cut = 1; cut <= last; cut++) {
        change[cut] += change[cut - 1];
        if (change[cut] > change[busiest])
            busiest = cut;
    }
    return busiest;
}

static bool is_visible(const Effects *effects, EffectId id, const Tree *tree)
{
    const Effect *effect = effect_at(effects, id);
    const Op *op = effect_op(effects, id);
    const Inode *inode = tree_inode(tree, op->ino);
    if (effect->part != PART_DATA)
        return effect->part == PART_NAME;
    return inode->name_count && !effect->is_unchanged &&
           (op->data || (effects->has_garbage && op->kind == OP_WRITE)) &&
           extents_span(inode->content, effect->range).bytes == op_bytes_at(op, effect->range.from);
}

/* Counts effects that can each be lost alone and be missed: every subset of them is a state. */
unsigned search_size_bits(const Plan *plan)
{
    enum { ENOUGH = 48 };
    g_autoptr(LossSet) set = loss_set_new(plan);
    g_auto(Cursor) cursor = cursor_new(plan->trace);
    const Seq cut = busiest_cut(plan);
    const Tree *tree = cursor_seek(&cursor, cut);
    loss_set_begin(set, cut);
    unsigned bits = 0;
    for (guint i = set->pending->len; i-- > 0 && bits < ENOUGH;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        if (set->fates[id] != FATE_OPEN || !is_visible(plan->effects, id, tree))
            continue;
        bits++;
        loss_set_keep(set, id);
        loss_set_settle(set);
    }
    return bits;
}
