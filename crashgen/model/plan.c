/* One pass from the end of the trace to its start, in which "the next sync" is the last one seen.
 */
#include "crashgen/model/plan.h"

#include <sys/stat.h>

#include "crashgen/model/sync_log.h"
#include "trace/tree/intervals.h"
#include "util/array.h"

enum { GROUP = 256 /* effects to an entry of latest_in_group */ };

/* 0 stands for none. */
typedef struct {
    Seq fsync, any_sync, any_range_sync, synced_write, inside;
    Intervals covering; /* by byte: the sync of a range that holds it */
    Intervals reaching; /* by size: the sync of a range that ends there or beyond */
    Intervals failing;  /* by byte: the sync that fails */
} Upcoming;

static Seq or_never(Seq seq)
{
    return seq ?: SEQ_NEVER;
}

static void meet_sync(Upcoming *upcoming, const Op *op, Seq seq, uint64_t sector)
{
    if (op->kind == OP_FSYNC)
        upcoming->fsync = seq;
    if (!op_syncs_range(op)) {
        upcoming->any_sync = seq;
        return;
    }
    const Range range = op_range(op);
    upcoming->any_range_sync = seq;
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

static Seq ask_model(const Plan *plan, const Upcoming *inodes, Seq directory_sync,
                     const Effect *effect)
{
    if (effect->part == PART_FLOOR && !effects_drops(plan->effects, effect->seq))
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
        .other_any_sync = or_never(inodes[op->replaced].any_sync),
        .any_directory = directory_sync,
        .any_range_sync = or_never(own->any_range_sync),
        .inside = op->kind == OP_MKDIR ? or_never(own->inside) : SEQ_NEVER,
    };
    return plan->model->durable_at(&next);
}

/* Linux takes the pages of a failed sync for clean. Only a later write brings them to the disk. */
static bool is_dropped_before(const Upcoming *upcoming, const Effect *effect, Seq durable_at)
{
    return effect->part == PART_DATA &&
           or_never(intervals_at(upcoming->failing, effect->range.from)) < durable_at;
}

/* Fixes when an effect is durable, given that the model says `at`. `committed_at` is when the
 * journal up to here is.
 *
 * Invariant: an effect is durable no later than any that depends on it, and no earlier than its own
 * operation. Effects are settled from the last to the first, and depend only on earlier ones, so
 * durable_at[id] already holds the earliest time of its dependants. */
static void settle_effect(Plan *plan, EffectId id, Seq at, Seq *committed_at)
{
    const Order order = plan_order(plan, id);
    at = MIN(at, plan->durable_at[id]);
    if (!plan->model->has_sync_log) {
        if ((order & ORDER_IN_JOURNAL) == ORDER_IN_JOURNAL)
            at = MIN(at, *committed_at);
        if (order & ORDER_HOLDS_PREVIOUS)
            at = MIN(at, plan->durable_at[id - 1]);
        if (order & ORDER_AFTER_JOURNAL)
            *committed_at = MIN(*committed_at, at);
    }
    g_assert(at >= effect_at(plan->effects, id)->seq);
    plan->durable_at[id] = at;
    const EffectList needs = effect_needs(plan->effects, id);
    for (uint32_t i = 0; i < needs.count; i++) {
        g_assert(needs.ids[i] < id);
        plan->durable_at[needs.ids[i]] = MIN(plan->durable_at[needs.ids[i]], at);
    }
    plan->latest_in_group[id / GROUP] = MAX(plan->latest_in_group[id / GROUP], at);
}

/* A new inode's syncs count for the directory that it is made in, for as long as it stays there. */
static void meet_name(Upcoming *inodes, const Op *op)
{
    const Upcoming *own = &inodes[op->ino];
    if (!op_makes_inode(op))
        return;
    Seq *inside = &inodes[op->dir].inside;
    *inside = MIN(MIN(or_never(*inside), or_never(own->inside)),
                  MIN(or_never(own->any_sync), or_never(own->any_range_sync)));
}

static bool is_directory(const Trace *trace, Ino ino)
{
    const Inode *at_start = tree_inode(trace_start(trace), ino);
    return S_ISDIR(at_start ? at_start->mode : trace_birth(trace, ino)->mode);
}

static void order_effects(Plan *plan)
{
    const Effects *effects = plan->effects;
    plan->order = g_new(Order, effects_count(effects) + 1);
    for (EffectId id = 0; id < effects_count(effects); id++) {
        const Effect *effect = effect_at(effects, id);
        plan->order[id] = plan->model->order(effect, effect_op(effects, id));
        if (id == effects_of_op(effects, effect->seq).first)
            plan->order[id] &= ~(ORDER_HOLDS_PREVIOUS | ORDER_NEEDS_PREVIOUS);
    }
    if (plan->model->has_sync_log)
        plan->logged_at = sync_log_reach(effects);
}

Plan *plan_new(const Effects *effects, const Model *model)
{
    const Trace *trace = effects->trace;
    const uint32_t count = effects_count(effects);
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.trace = trace,
                   .effects = effects,
                   .model = model,
                   .durable_at = g_new(Seq, count + 1),
                   .latest_in_group = g_new0(Seq, count / GROUP + 1)};
    for (EffectId id = 0; id < count; id++)
        plan->durable_at[id] = SEQ_NEVER;
    g_autofree Upcoming *inodes = g_new0(Upcoming, trace->last_ino + 1);
    Seq sync_all = SEQ_NEVER, directory_sync = SEQ_NEVER, committed_at = SEQ_NEVER;
    if (model->order)
        order_effects(plan);
    for (Seq seq = trace->last; seq > 0; seq--) {
        const Op *op = trace_op(trace, seq);
        const bool is_sync = op_is_sync(op) && !effects_drops(effects, seq);
        if (is_sync && op_syncs_all(op))
            sync_all = seq;
        else if (op->kind == OP_FAILED_SYNC)
            intervals_set(&inodes[op->ino].failing, op_range(op), seq);
        else if (is_sync)
            meet_sync(&inodes[op->ino], op, seq, effects->sector);
        if (is_sync && is_directory(trace, op->ino))
            directory_sync = seq;
        for (EffectId id = effects->through[seq]; id-- > effects->through[seq - 1];) {
            const Effect *effect = effect_at(effects, id);
            const Seq at = MIN(ask_model(plan, inodes, directory_sync, effect), sync_all);
            settle_effect(plan, id,
                          is_dropped_before(&inodes[op->ino], effect, at) ? SEQ_NEVER : at,
                          &committed_at);
        }
        meet_name(inodes, op);
    }
    for (Ino ino = 0; ino <= trace->last_ino; ino++) {
        intervals_clear(&inodes[ino].failing);
        intervals_clear(&inodes[ino].covering);
        intervals_clear(&inodes[ino].reaching);
    }
    return plan;
}

void plan_free(Plan *plan)
{
    g_free(plan->order);
    g_free(plan->logged_at);
    g_free(plan->durable_at);
    g_free(plan->latest_in_group);
    g_free(plan);
}

void plan_pending(const Plan *plan, Seq cut, GArray *pending)
{
    const EffectId end = plan->effects->through[cut];
    g_array_set_size(pending, 0);
    for (EffectId first = 0; first < end; first += GROUP) {
        if (plan->latest_in_group[first / GROUP] <= cut)
            continue;
        EffectId found[GROUP];
        guint count = 0;
        for (EffectId id = first; id < MIN(first + GROUP, end); id++)
            if (plan->durable_at[id] > cut)
                found[count++] = id;
        g_array_append_vals(pending, found, count);
    }
}

Seq plan_op_durable_at(const Plan *plan, Seq seq)
{
    Seq latest = 0;
    EFFECTS_OF_OP (id, plan->effects, seq)
        latest = MAX(latest, plan->durable_at[id]);
    return latest;
}

bool plan_rules_out(const Plan *plan, Seq cut, const GArray *losses)
{
    ARRAY_EACH (const Loss, loss, losses)
        if (plan->durable_at[loss->effect] <= cut)
            return true;
    return false;
}
