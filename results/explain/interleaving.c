#include "results/explain/interleaving.h"

#include "trace/format/describe.h"
#include "util/array.h"

enum { LEAD_IN = 6, LOOK_BACK = 60, MAX_STEPS = 20, LINE_WIDTH = 108, NAME_WIDTH = 13 };

/* The actor that relied on the lost operation: the last other one to use its file. */
static const Op *find_counterpart(const Trace *trace, Seq lost, Seq cut)
{
    const Op *lost_op = trace_op(trace, lost);
    for (const Op *op = trace_op(trace, cut); op > lost_op; op--)
        if (op->pid != lost_op->pid && op->ino == lost_op->ino)
            return op;
    return NULL;
}

static GArray *choose_steps(const Trace *trace, Seq lost, Seq cut, uint32_t counterpart)
{
    GArray *steps = ARRAY_NEW(Seq);
    const Op *lost_op = trace_op(trace, lost);
    /* What the counterpart was in the middle of: back to its last ack. */
    for (Seq seq = lost - 1; seq > MAX(0, lost - LOOK_BACK) && steps->len < LEAD_IN; seq--) {
        const Op *op = trace_op(trace, seq);
        if (op->pid == counterpart && op->kind == OP_ACK)
            break;
        if (op->pid == counterpart && op->kind != OP_WRITE)
            g_array_prepend_val(steps, seq);
    }
    for (Seq seq = lost; seq <= cut; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op->ino == lost_op->ino ||
            ((op->pid == counterpart || op->pid == lost_op->pid) && op->kind != OP_WRITE))
            g_array_append_val(steps, seq);
    }
    return steps;
}

GPtrArray *interleaving_lines(Cursor *cursor, Seq lost, Seq cut)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    const Op *counterpart = find_counterpart(cursor->trace, lost, cut);
    if (!counterpart)
        return lines;
    g_autoptr(GArray) steps = choose_steps(cursor->trace, lost, cut, counterpart->pid);
    const guint skipped = steps->len > MAX_STEPS ? steps->len - MAX_STEPS : 0;
    const Op *previous = NULL;
    for (guint i = 0; i < steps->len; i++) {
        if (skipped && i == MAX_STEPS / 2) {
            g_ptr_array_add(lines, g_strdup_printf("[%u more]", skipped));
            i += skipped;
            previous = NULL;
        }
        const Seq seq = g_array_index(steps, Seq, i);
        const Op *op = trace_op(cursor->trace, seq);
        g_autofree char *described = op_describe(cursor, seq);
        g_autofree char *step =
            g_strdup_printf("#%d %s%s", seq, described, seq == lost ? " (LOST)" : "");
        const bool is_same_actor = previous && previous->pid == op->pid;
        char *line = is_same_actor ? lines->pdata[lines->len - 1] : NULL;
        if (line && strlen(line) + strlen(step) < LINE_WIDTH) {
            lines->pdata[lines->len - 1] = g_strconcat(line, "; ", step, NULL);
            g_free(line);
        } else {
            const char *name = is_same_actor ? "" : (op->actor ?: "?");
            if (strlen(name) > NAME_WIDTH)
                g_ptr_array_add(lines, g_strdup(name));
            g_ptr_array_add(lines, g_strdup_printf("%-*s %s", NAME_WIDTH,
                                                   strlen(name) > NAME_WIDTH ? "" : name, step));
        }
        previous = op;
    }
    return lines;
}
