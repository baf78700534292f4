/* One pass from the end of the trace to its start, in which "the next sync" is the last one seen.
 */
#include "crashgen/model/plan.h"

#include <sys/stat.h>

#include "crashgen/model/durability.h"
#include "crashgen/model/sync_log.h"
#include "crashgen/model/writeback.h"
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

/* The same for a whole volume, with SEQ_NEVER for none. */
typedef struct {
    Seq sync_all, failed_sync_all, any_directory, any_file;
    Seq committed_at; /* when the journal up to here is */
} VolumeUpcoming;

typedef struct {
    Plan *plan;
    Upcoming *inodes;
    VolumeUpcoming volumes[MAX_VOLUMES];
    AfterWriteback *after; /* by the Seq of a sync_file_range */
} Planner;

static Seq or_never(Seq seq)
{
    return seq ?: SEQ_NEVER;
}

static void meet_sync(Upcoming *upcoming, const Op *op, Seq seq, const Effects *effects)
{
    if (op->kind == OP_FSYNC)
        upcoming->fsync = seq;
    if (!op_syncs_range(op)) {
        upcoming->any_sync = seq;
        return;
    }
    const Range range = op_range(op);
    upcoming->any_range_sync = seq;
    intervals_set(&upcoming->covering, range_in_sectors(effects, range), seq);
    intervals_set(&upcoming->reaching, (Range){0, range.to + 1}, seq);
    if (op->kind == OP_DSYNC && op->mode)
        upcoming->synced_write = seq;
}

static Seq next_range_sync(const Upcoming *upcoming, const Effect *effect)
{
    if (effect->part == PART_ATTRIBUTE || effect->part == PART_TIMES)
        return or_never(upcoming->synced_write);
    if (effect->part == PART_DATA)
        return or_never(intervals_at(upcoming->covering, effect->range.from));
    const uint64_t size = effect->part == PART_HOLE ? effect->range.from + 1 : effect->range.to;
    return or_never(intervals_at(upcoming->reaching, size));
}

static Seq ask_model(const Planner *planner, const Effect *effect, Seq written_at)
{
    const Plan *plan = planner->plan;
    const Upcoming *inodes = planner->inodes;
    const VolumeUpcoming *volume = &planner->volumes[effect->volume];
    if (effect->is_inherited ||
        (effect->part == PART_FLOOR && !effects_drops(plan->effects, effect->seq)))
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
        .any_directory = volume->any_directory,
        .any_range_sync = or_never(own->any_range_sync),
        .inside = op->kind == OP_MKDIR ? or_never(own->inside) : SEQ_NEVER,
        .written = written_at == SEQ_NEVER ? NO_WRITEBACK : planner->after[written_at],
    };
    return MIN(plan->model->durable_at(&next), volume->sync_all);
}

/* Linux takes the pages of a failed sync for clean. Only a later write brings them to the disk. */
static Seq dropped_at(const Planner *planner, const Effect *effect, Ino ino)
{
    if (effect->part != PART_DATA)
        return SEQ_NEVER;
    return MIN(or_never(intervals_at(planner->inodes[ino].failing, effect->range.from)),
               planner->volumes[effect->volume].failed_sync_all);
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
    if (!op_makes_inode(op) || !op_is_name(op))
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
    if (plan->model->commits_written_data)
        plan->written_at = writeback_ends(effects);
}

static void meet_in_volume(Planner *planner, VolumeUpcoming *volume, Seq seq)
{
    const Plan *plan = planner->plan;
    const Op *op = trace_op(plan->trace, seq);
    Upcoming *own = &planner->inodes[op->ino];
    if (op->kind == OP_FAILED_SYNC && op_failed_to_sync_all(op)) {
        volume->failed_sync_all = seq;
    } else if (op->kind == OP_FAILED_SYNC) {
        intervals_set(&own->failing, range_in_sectors(plan->effects, op_range(op)), seq);
    } else if (op_class(op) == OP_CLASS_WRITEBACK && planner->after) {
        planner->after[seq] = (AfterWriteback){.commit = volume->committed_at,
                                               .any_directory = volume->any_directory,
                                               .any_file = volume->any_file};
    } else if (op_is_sync(op) && !effects_drops(plan->effects, seq)) {
        if (op_syncs_all(op)) {
            volume->sync_all = seq;
            return;
        }
        meet_sync(own, op, seq, plan->effects);
        *(is_directory(plan->trace, op->ino) ? &volume->any_directory : &volume->any_file) = seq;
    }
}

static void meet_op(Planner *planner, Seq seq)
{
    const Trace *trace = planner->plan->trace;
    const Op *op = trace_op(trace, seq);
    const bool is_everywhere =
        op->kind == OP_SYNC || (op->kind == OP_FAILED_SYNC && op->mode == OP_SYNC);
    for (guint i = 0; i < trace->volumes->len; i++)
        if (is_everywhere || g_array_index(trace->volumes, TraceVolume, i).root == op->volume)
            meet_in_volume(planner, &planner->volumes[i], seq);
}

static void plan_effect(Planner *planner, EffectId id, Ino ino)
{
    Plan *plan = planner->plan;
    const Effect *effect = effect_at(plan->effects, id);
    const Seq dropped = dropped_at(planner, effect, ino);
    Seq written_at = plan->written_at ? plan->written_at[id] : SEQ_NEVER;
    if (plan->written_at && dropped < written_at)
        written_at = plan->written_at[id] = SEQ_NEVER;
    const Seq at = ask_model(planner, effect, written_at);
    /* A sync that fails later cannot drop what the disk has received. */
    settle_effect(plan, id, dropped < MIN(at, written_at) ? SEQ_NEVER : at,
                  &planner->volumes[effect->volume].committed_at);
}

/* A time enters the journal at the start of its call. Nothing waits for it, since a second change
 * within one tick of the clock leaves it as it is. */
static void plan_times(Planner *planner, EffectId id, Ino ino)
{
    Plan *plan = planner->plan;
    const Effect *effect = effect_at(plan->effects, id);
    const bool is_last = id + 1 == plan->effects->first_times[ino + 1];
    const Seq at =
        MIN(ask_model(planner, effect, SEQ_NEVER), planner->volumes[effect->volume].committed_at);
    plan->durable_at[id] = is_last ? at : MIN(at, plan->durable_at[id + 1]);
}

Plan *plan_new(const Effects *effects, const Model *model)
{
    const Trace *trace = effects->trace;
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.trace = trace,
                   .effects = effects,
                   .model = model,
                   .durable_at = g_new(Seq, effects_id_count(effects)),
                   .latest_in_group = g_new0(Seq, effects_count(effects) / GROUP + 1)};
    for (EffectId id = 0; id < effects_id_count(effects); id++)
        plan->durable_at[id] = SEQ_NEVER;
    if (model->order)
        order_effects(plan);
    g_autofree Upcoming *inodes = g_new0(Upcoming, trace->last_ino + 1);
    g_autofree AfterWriteback *after =
        plan->written_at ? g_new(AfterWriteback, trace->last + 1) : NULL;
    Planner planner = {.plan = plan, .inodes = inodes, .after = after};
    for (size_t i = 0; i < MAX_VOLUMES; i++)
        planner.volumes[i] =
            (VolumeUpcoming){SEQ_NEVER, SEQ_NEVER, SEQ_NEVER, SEQ_NEVER, SEQ_NEVER};
    for (Seq seq = trace->last; seq > 0; seq--) {
        const Op *op = trace_op(trace, seq);
        meet_op(&planner, seq);
        for (EffectId id = effects->through[seq]; id-- > effects->through[seq - 1];)
            plan_effect(&planner, id, op->ino);
        if (effects->times_of_op[seq])
            plan_times(&planner, effects->times_of_op[seq], op->ino);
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
    g_free(plan->written_at);
    g_free(plan->durable_at);
    g_free(plan->latest_in_group);
    g_free(plan);
}

void plan_pending(const Plan *plan, Seq cut, GArray *pending)
{
    plan_pending_between(plan, 0, cut, cut, pending);
}

void plan_pending_between(const Plan *plan, Seq kept, Seq last, Seq cut, GArray *pending)
{
    const EffectId start = plan->effects->through[kept], end = plan->effects->through[last];
    g_array_set_size(pending, 0);
    for (EffectId first = start - start % GROUP; first < end; first += GROUP) {
        if (plan->latest_in_group[first / GROUP] <= cut)
            continue;
        EffectId found[GROUP];
        guint count = 0;
        for (EffectId id = MAX(first, start); id < MIN(first + GROUP, end); id++)
            if (plan->durable_at[id] > cut)
                found[count++] = id;
        g_array_append_vals(pending, found, count);
    }
}

Seq plan_op_durable_at(const Plan *plan, Seq seq)
{
    if (op_class(trace_op(plan->trace, seq)) == OP_CLASS_TIMES)
        return plan->durable_at[plan->effects->times_of_op[seq]];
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
