#include "crashgen/model/writeback.h"

#include <fcntl.h>

static bool has_writeback(const Trace *trace)
{
    for (Seq seq = 1; seq <= trace->last; seq++)
        if (op_class(trace_op(trace, seq)) == OP_CLASS_WRITEBACK)
            return true;
    return false;
}

static Intervals *intervals_by_inode(const Trace *trace)
{
    return g_new0(Intervals, trace->last_ino + 1);
}

static void free_by_inode(const Trace *trace, Intervals *all)
{
    for (Ino ino = 0; ino <= trace->last_ino; ino++)
        intervals_clear(&all[ino]);
    g_free(all);
}

/* By Seq: whether the call is sure to start all the dirty pages of its range. It skips a page that
 * is still being written from before. */
static bool *find_sure_starts(const Trace *trace)
{
    bool *is_sure = g_new0(bool, trace->last + 1);
    Intervals *under_way = intervals_by_inode(trace);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        Intervals *own = &under_way[op->ino];
        if (op->kind == OP_FSYNC || op->kind == OP_FDATASYNC)
            intervals_clear(own);
        if (op_class(op) != OP_CLASS_WRITEBACK)
            continue;
        const Range pages = range_in_blocks(op_range(op));
        if (op->mode & SYNC_FILE_RANGE_WAIT_BEFORE)
            intervals_set(own, pages, false);
        if (op->mode & SYNC_FILE_RANGE_WRITE) {
            is_sure[seq] = range_is_empty(intervals_next(*own, pages));
            intervals_set(own, pages, true);
        }
        if (op->mode & SYNC_FILE_RANGE_WAIT_AFTER)
            intervals_set(own, pages, false);
    }
    free_by_inode(trace, under_way);
    return is_sure;
}

/* Going backwards, `waits` has for each byte the next wait for it, and `ends` the wait that follows
 * its next start. */
static void meet_call(Intervals *waits, Intervals *ends, const Op *op, Seq seq, bool starts)
{
    const Range pages = range_in_blocks(op_range(op));
    if (op->mode & SYNC_FILE_RANGE_WAIT_AFTER)
        intervals_set(waits, pages, seq);
    for (Range rest = pages, run; starts && !range_is_empty(run = intervals_next(*waits, rest));
         rest.from = run.to)
        intervals_set(ends, run, intervals_at(*waits, run.from));
    if (op->mode & SYNC_FILE_RANGE_WAIT_BEFORE)
        intervals_set(waits, pages, seq);
}

/* A new size goes with its last page. */
static Seq end_of(Intervals ends, const Effect *effect)
{
    const Seq last = intervals_at(ends, effect->range.to - 1) ?: SEQ_NEVER;
    const Seq first = intervals_at(ends, effect->range.from) ?: SEQ_NEVER;
    return effect->part == PART_DATA ? MAX(first, last) : last;
}

Seq *writeback_ends(const Effects *effects)
{
    const Trace *trace = effects->trace;
    if (!has_writeback(trace))
        return NULL;
    g_autofree bool *is_sure = find_sure_starts(trace);
    Intervals *waits = intervals_by_inode(trace), *ends = intervals_by_inode(trace);
    Seq *by_effect = g_new(Seq, effects_count(effects) + 1);
    for (Seq seq = trace->last; seq > 0; seq--) {
        const Op *op = trace_op(trace, seq);
        if (op_class(op) == OP_CLASS_WRITEBACK)
            meet_call(&waits[op->ino], &ends[op->ino], op, seq, is_sure[seq]);
        EFFECTS_OF_OP (id, effects, seq)
            by_effect[id] =
                op->kind == OP_WRITE ? end_of(ends[op->ino], effect_at(effects, id)) : SEQ_NEVER;
    }
    free_by_inode(trace, waits);
    free_by_inode(trace, ends);
    return by_effect;
}
