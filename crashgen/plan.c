/* One pass from the end of the trace to its start, in which "the next sync" is the last one seen.
 */
#include "crashgen/plan.h"

#include "trace/intervals.h"
#include "util/array.h"

enum {
    BLOCK = 256
};

/* 0 stands for none. */
typedef struct {
    Seq fsync, any_sync, synced_write;
    Intervals covering; /* by byte: the sync of a range that holds it */
    Intervals reaching; /* by size: the sync of a range that ends there or beyond */
} Upcoming;

static Seq or_never(Seq seq)
{
    return seq ?: SEQ_NEVER;
}

static void pass_sync(Upcoming *upcoming, const Op *op, Seq seq, uint64_t sector)
{
    if (op->kind == OP_FSYNC)
        upcoming->fsync = seq;
    if (!op_syncs_range(op)) {
        upcoming->any_sync = seq;
        return;
    }
    const Range range = op_range(op);
    intervals_set(&upcoming->covering,
                  (Range){range.from / sector * sector, (range.to + sector - 1) / sector * sector},
                  seq);
    intervals_set(&upcoming->reaching, (Range){0, range.to + 1}, seq);
    if (op->kind == OP_DSYNC && op->mode)
        upcoming->synced_write = seq;
}

static Seq next_range_sync(const Upcoming *upcoming, const Effect *effect)
{
    if (effect->part == PART_ATTRIBUTE)
        return or_never(upcoming->synced_write);
    if (effect->part == PART_DATA)
        return or_never(intervals_at(upcoming->covering, effect->range.from));
    const uint64_t size = effect->part == PART_HOLE ? effect->range.from + 1 : effect->range.to;
    return or_never(intervals_at(upcoming->reaching, size));
}

static Seq ask_model(const Plan *plan, const Upcoming *inodes, const Effect *effect)
{
    if (effect->part == PART_FLOOR)
        return effect->seq;
    const Op *op = trace_op(plan->trace, effect->seq);
    const Upcoming *own = &inodes[op->ino];
    const NextSyncs next = {
        .effect = effect,
        .op = op,
        .fsync = or_never(own->fsync),
        .any_sync = or_never(own->any_sync),
        .range_sync = next_range_sync(own, effect),
        .directory =
            or_never(op_is_name(op) ? inodes[op->new_name ? op->new_dir : op->dir].any_sync : 0),
        .old_directory = or_never(op_is_name(op) ? inodes[op->dir].any_sync : 0),
        .other_fsync = or_never(inodes[op->replaced].fsync),
    };
    return plan->model->durable_at(&next);
}

static void settle_effect(Plan *plan, EffectId id, Seq at)
{
    at = plan->durable_at[id] = MIN(plan->durable_at[id], at);
    const EffectList needs = effect_needs(plan->effects, id);
    for (uint32_t i = 0; i < needs.count; i++)
        plan->durable_at[needs.ids[i]] = MIN(plan->durable_at[needs.ids[i]], at);
    plan->latest_in_block[id / BLOCK] = MAX(plan->latest_in_block[id / BLOCK], at);
}

Plan *plan_new(const Effects *effects, const Model *model)
{
    const Trace *trace = effects->trace;
    const uint32_t count = effects_count(effects);
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){trace, effects, model, g_new(Seq, count + 1), g_new0(Seq, count / BLOCK + 1)};
    for (EffectId id = 0; id < count; id++)
        plan->durable_at[id] = SEQ_NEVER;
    g_autofree Upcoming *inodes = g_new0(Upcoming, trace->last_ino + 1);
    Seq sync_all = SEQ_NEVER;
    for (Seq seq = trace->last; seq > 0; seq--) {
        const Op *op = trace_op(trace, seq);
        if (op_syncs_all(op))
            sync_all = seq;
        else if (op_is_sync(op))
            pass_sync(&inodes[op->ino], op, seq, effects->sector);
        for (EffectId id = effects->through[seq]; id-- > effects->through[seq - 1];) {
            const Seq by_model = ask_model(plan, inodes, effect_at(effects, id));
            settle_effect(plan, id, MIN(by_model, sync_all));
        }
    }
    for (Ino ino = 0; ino <= trace->last_ino; ino++) {
        intervals_clear(&inodes[ino].covering);
        intervals_clear(&inodes[ino].reaching);
    }
    return plan;
}

void plan_free(Plan *plan)
{
    g_free(plan->durable_at);
    g_free(plan->latest_in_block);
    g_free(plan);
}

void plan_pending(const Plan *plan, Seq cut, GArray *pending)
{
    const EffectId end = plan->effects->through[cut];
    g_array_set_size(pending, 0);
    for (EffectId first = 0; first < end; first += BLOCK) {
        if (plan->latest_in_block[first / BLOCK] <= cut)
            continue;
        EffectId found[BLOCK];
        guint count = 0;
        for (EffectId id = first; id < MIN(first + BLOCK, end); id++)
            if (plan->durable_at[id] > cut)
                found[count++] = id;
        g_array_append_vals(pending, found, count);
    }
}
