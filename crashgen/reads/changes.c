#include "crashgen/reads/changes.h"

typedef struct {
    bool is_touched;
    Intervals written;
} InodeChanges;

struct Changes {
    Ino last_ino;
    InodeChanges *inodes;
};

Changes *changes_new(const Trace *trace)
{
    InodeChanges *inodes = g_new0(InodeChanges, trace->last_ino + 1);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op_is_sync(op) || op->kind == OP_ACK)
            continue;
        const Ino touched[] = {op->ino, op->dir, op->new_dir, op->replaced};
        for (size_t i = 0; i < G_N_ELEMENTS(touched); i++)
            if (touched[i] <= trace->last_ino)
                inodes[touched[i]].is_touched = true;
        if (op_class(op) == OP_CLASS_CONTENT && op_has_range(op))
            intervals_set(&inodes[op->ino].written, range_in_blocks(op_range(op)), true);
    }
    return g_memdup2(&(Changes){.last_ino = trace->last_ino, .inodes = inodes}, sizeof(Changes));
}

void changes_free(Changes *changes)
{
    for (Ino ino = 0; ino <= changes->last_ino; ino++)
        intervals_clear(&changes->inodes[ino].written);
    g_free(changes->inodes);
    g_free(changes);
}

bool changes_touch_status(const Changes *changes, Ino ino)
{
    return ino > changes->last_ino || changes->inodes[ino].is_touched;
}

bool changes_touch_data(const Changes *changes, Ino ino, Range range)
{
    return ino <= changes->last_ino &&
           !range_is_empty(intervals_next(changes->inodes[ino].written, range));
}
