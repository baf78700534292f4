#include "crashgen/check/wal_promises.h"
#include "workloads/postgres/scenarios/scenario.h"

static bool is_below(const Tree *tree, Ino ino, Ino directory)
{
    while (ino != directory && tree_link_of(tree, ino))
        ino = tree_link_of(tree, ino)->ino;
    return ino == directory;
}

static bool is_by_checkpointer(const Op *op)
{
    return op->actor && strstr(op->actor, "checkpointer");
}

Tally tally_trace(const Trace *trace)
{
    Tally tally = {0};
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autofree bool *is_recycled = g_new0(bool, trace->last_ino + 1);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        const Tree *tree = cursor_seek(&cursor, seq - 1);
        const bool is_on_segment = op->name && wal_is_segment_name(op->name);
        tally.removed += is_on_segment && op->kind == OP_UNLINK;
        if (is_on_segment && op->new_name && wal_is_segment_name(op->new_name)) {
            tally.recycled++;
            is_recycled[op->ino] = true;
        }
        tally.preallocated += op->new_name && wal_is_segment_name(op->new_name) && !is_on_segment &&
                              is_by_checkpointer(op);
        if (op->kind == OP_WRITE) {
            tally.commits_into_recycled += is_recycled[op->ino];
            tally.pages_overwritten += op->offset < tree_inode(tree, op->ino)->size &&
                                       is_below(tree, op->ino, tree_lookup(tree, INO_ROOT, "base"));
        }
        if (!op_is_sync(op) || !is_below(tree, op->ino, wal_directory(tree)) ||
            is_below(tree, op->ino, wal_status_directory(tree)))
            continue;
        if (is_by_checkpointer(op))
            tally.checkpointer_wal_syncs++;
        else
            tally.other_wal_syncs++;
    }
    return tally;
}
