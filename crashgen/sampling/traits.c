#include "crashgen/sampling/traits.h"

/* More names than this that each belong to one file are made up, as temporary ones are. Likewise
 * more words in the acks are data. */
enum { MOST_LONE_NAMES = 64, MOST_ACK_WORDINGS = 16 };

#define SHARED GUINT_TO_POINTER(G_MAXUINT)

static gpointer name_of(const Op *op)
{
    return GUINT_TO_POINTER(op->shape >> OP_KIND_BITS);
}

static uint32_t wording_of(const Op *ack)
{
    uint32_t hash = 0;
    for (uint64_t i = 0; ack->data && i < ack->length; i++)
        if (g_ascii_isalpha(ack->data[i]))
            hash = hash * 31 + ack->data[i];
    return hash;
}

uint32_t *plain_shapes(const Trace *trace)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wordings = g_hash_table_new(NULL, NULL);
    guint shared = 0;
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        gpointer owner = g_hash_table_lookup(owners, name_of(op));
        if (op->kind == OP_ACK) {
            g_hash_table_add(wordings, GUINT_TO_POINTER(wording_of(op)));
        } else if (owner != SHARED && owner != GUINT_TO_POINTER(op->ino)) {
            g_hash_table_insert(owners, name_of(op), owner ? SHARED : GUINT_TO_POINTER(op->ino));
            shared += owner != NULL;
        }
    }
    const bool folds_names = g_hash_table_size(owners) - shared > MOST_LONE_NAMES;
    uint32_t *shapes = g_new0(uint32_t, trace->last + 1);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        shapes[seq] = op->shape;
        if (op->kind == OP_ACK && g_hash_table_size(wordings) <= MOST_ACK_WORDINGS)
            shapes[seq] ^= wording_of(op) << OP_KIND_BITS;
        else if (folds_names && g_hash_table_lookup(owners, name_of(op)) != SHARED)
            shapes[seq] = op->kind;
    }
    return shapes;
}

/* Which kinds of parts it has, and whether one, two or more of them change anything. */
static uint32_t build_of(const Effects *effects, Seq seq)
{
    uint32_t kinds = 0, changes = 0;
    EFFECTS_OF_OP (id, effects, seq) {
        kinds |= 1U << effect_at(effects, id)->part;
        changes += !effect_at(effects, id)->is_unchanged;
    }
    return kinds << 2 | MIN(changes, 3);
}

Trait *traits_of_plan(const Plan *plan)
{
    const Trace *trace = plan->trace;
    g_autofree uint32_t *shapes = plain_shapes(trace);
    Trait *traits = g_new0(Trait, trace->last + 1);
    Seq next_ack = SEQ_NEVER, next_sync = SEQ_NEVER;
    for (Seq seq = trace->last; seq > 0; seq--) {
        const Op *op = trace_op(trace, seq);
        const Seq durable_at = plan_op_durable_at(plan, seq);
        traits[seq] = (Trait)HASH_OF(shapes[seq], build_of(plan->effects, seq),
                                     durable_at <= trace->last ? shapes[durable_at] : 0,
                                     (next_ack < durable_at) + 2 * (next_sync < durable_at));
        next_ack = op->kind == OP_ACK ? seq : next_ack;
        next_sync = op_is_sync(op) ? seq : next_sync;
    }
    return traits;
}
