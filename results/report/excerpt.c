#include "results/report/excerpt.h"

#include "util/array.h"

enum { MAX_CHOSEN = 26, FIRST_LOSSES = 4, LAST_ACKS = 3, SAME_FILE = 3, NEIGHBOURS = 6 };

typedef struct {
    const Trace *trace;
    Seq cut;
    GArray *chosen;
} Chooser;

static void choose(Chooser *chooser, Seq seq)
{
    ARRAY_EACH (const Seq, each, chooser->chosen)
        if (*each == seq)
            return;
    if (seq > 0 && seq <= chooser->trace->last && chooser->chosen->len < MAX_CHOSEN)
        g_array_append_val(chooser->chosen, seq);
}

typedef bool Filter(const Op *op, Ino file);

static bool is_ack(const Op *op, Ino file)
{
    return op->kind == OP_ACK;
}

static bool uses_file(const Op *op, Ino file)
{
    return op->ino == file;
}

static bool syncs_file(const Op *op, Ino file)
{
    return op_is_sync(op) && uses_file(op, file);
}

static void choose_last(Chooser *chooser, int count, Filter *wanted, Ino file)
{
    for (Seq seq = chooser->cut; seq > 0 && count > 0; seq--)
        if (wanted(trace_op(chooser->trace, seq), file)) {
            choose(chooser, seq);
            count--;
        }
}

static int compare_seqs(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const Seq *)a, *(const Seq *)b);
}

/* The most telling come first, since choosing stops when the excerpt is full. */
GArray *excerpt_choose(const Reconstruction *rebuilt)
{
    Chooser chooser = {rebuilt->outcome->trace, rebuilt->state->cut, ARRAY_NEW(Seq)};
    g_autoptr(GArray) lost = losses_ops(rebuilt->effects, rebuilt->state->losses);
    choose(&chooser, chooser.cut);
    for (guint i = 0; i < lost->len; i++)
        if (i < FIRST_LOSSES || i == lost->len - 1) {
            choose(&chooser, g_array_index(lost, Seq, i));
            choose(&chooser, plan_op_durable_at(rebuilt->plan, g_array_index(lost, Seq, i)));
        }
    choose_last(&chooser, LAST_ACKS, is_ack, INO_NONE);
    const Seq focus = lost->len ? g_array_index(lost, Seq, 0) : chooser.cut;
    if (focus) {
        const Ino file = trace_op(chooser.trace, focus)->ino;
        choose_last(&chooser, 1, syncs_file, file);
        choose_last(&chooser, SAME_FILE, uses_file, file);
    }
    /* What the program was about to do shows what it left half done. */
    choose(&chooser, chooser.cut + 1);
    for (Seq distance = 1; distance <= NEIGHBOURS; distance++) {
        choose(&chooser, chooser.cut - distance);
        choose(&chooser, MIN(focus + distance, chooser.cut));
        choose(&chooser, focus - (distance + 1) / 2);
    }
    for (guint i = 0; i < MIN(lost->len, (guint)MAX_CHOSEN); i++)
        choose(&chooser, g_array_index(lost, Seq, i));
    g_array_sort(chooser.chosen, compare_seqs);
    return chooser.chosen;
}
