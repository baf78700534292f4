#include "crashgen/postgres/sweep.h"

#include <stdlib.h>

#include "util/array.h"

/* Where the budget is short, a state with a fresh ack gets this many turns to the others' one. */
enum { ACK_TURNS = 4 };

typedef enum { LOSE_ALL, LOSE_SYNCED, TEAR_SYNCED } Way;

typedef struct {
    Seq cut;
    Way way;
    Seq sync;
    Ino ino; /* for SEQ_NEVER: of this file or directory alone */
    bool has_fresh_ack;
    uint32_t group; /* of those that are much alike */
    uint32_t turn;
} Probe;

bool offer_chosen(Search *search, Seq cut, GArray *losses)
{
    const Offer answer = search->offer(search->context, cut, losses);
    search->budget -= answer == OFFER_NEW && search->budget != STATES_ALL;
    return answer != OFFER_STOP;
}

/* What would have to be synced. */
static Ino owner_of(const Plan *plan, EffectId id)
{
    const Op *op = effect_op(plan->effects, id);
    return op_is_name(op) ? (op->new_dir ?: op->dir) : op->ino;
}

/* What a torn write loses: the first of several sectors that it overwrites. */
static bool begins_page(const Effects *effects, EffectId id)
{
    const Op *op = effect_op(effects, id);
    const Effect *effect = effect_at(effects, id);
    return effect->part == PART_DATA && !effect->is_fresh && effect->range.from == op->offset &&
           effect->range.to < op_range(op).to;
}

static GArray *list_probes(const Plan *plan)
{
    const Trace *trace = plan->trace;
    GArray *probes = ARRAY_NEW(Probe);
    g_autofree bool *makes_durable = g_new0(bool, trace->last + 1);
    g_autofree bool *has_pages = g_new0(bool, trace->last + 1);
    g_autofree bool *is_left_unsynced = g_new0(bool, trace->last_ino + 1);
    for (EffectId id = 0; id < effects_count(plan->effects); id++) {
        const Ino owner = owner_of(plan, id);
        if (plan->durable_at[id] != SEQ_NEVER) {
            makes_durable[plan->durable_at[id]] = true;
            has_pages[plan->durable_at[id]] |= begins_page(plan->effects, id);
        } else if (!is_left_unsynced[owner]) {
            is_left_unsynced[owner] = true;
            ARRAY_PUSH(probes, Probe, .cut = trace->last, .way = LOSE_SYNCED, .sync = SEQ_NEVER,
                       .ino = owner, .group = effect_op(plan->effects, id)->shape);
        }
    }
    Seq last_ack = 0, last_sync = 0;
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        last_ack = op->kind == OP_ACK ? seq : last_ack;
        if (!makes_durable[seq] || !op_is_sync(op))
            continue;
        if (last_ack) { /* nothing is promised while a tool makes the cluster */
            const uint32_t after = last_sync ? trace_op(trace, last_sync)->shape : 0;
            ARRAY_PUSH(probes, Probe, .cut = seq - 1, .has_fresh_ack = last_ack > last_sync,
                       .group = (uint32_t)HASH_OF(after, last_ack > last_sync));
            ARRAY_PUSH(probes, Probe, .cut = seq - 1, .way = LOSE_SYNCED, .sync = seq,
                       .group = op->shape);
        }
        if (last_ack && has_pages[seq])
            ARRAY_PUSH(probes, Probe, .cut = seq - 1, .way = TEAR_SYNCED, .sync = seq,
                       .group = ~op->shape);
        last_sync = seq;
    }
    ARRAY_PUSH(probes, Probe, .cut = trace->last);
    return probes;
}

static int by_cut(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Probe *)a)->cut, ((const Probe *)b)->cut);
}

static int by_turn(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Probe *)a)->turn, ((const Probe *)b)->turn) ?: by_cut(b, a);
}

/* Each group has its turn before any has a second, and its members come ever more finely spread. */
static void sort_by_turn(GArray *probes)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    ARRAY_EACH (Probe, probe, probes) {
        gpointer group = GUINT_TO_POINTER(probe->group);
        probe->turn = GPOINTER_TO_UINT(g_hash_table_lookup(counts, group));
        g_hash_table_insert(counts, group, GUINT_TO_POINTER(probe->turn + 1));
    }
    ARRAY_EACH (Probe, probe, probes) {
        const guint count =
            GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(probe->group)));
        const guint from_end = count - 1 - probe->turn;
        probe->turn = from_end ? count >> g_bit_nth_lsf(from_end, -1) : 0;
        probe->turn /= probe->has_fresh_ack ? ACK_TURNS : 1;
    }
    g_array_sort(probes, by_turn);
}

static GArray *losses_of(LossSet *set, const Probe *probe)
{
    loss_set_begin(set, probe->cut);
    if (probe->way == LOSE_ALL)
        return loss_set_lose_rest(set);
    ARRAY_EACH (const EffectId, id, set->pending)
        if (set->plan->durable_at[*id] == probe->sync &&
            (!probe->ino || owner_of(set->plan, *id) == probe->ino) &&
            (probe->way == LOSE_SYNCED || begins_page(set->plan->effects, *id)))
            loss_set_lose(set, (Loss){.effect = *id});
    return loss_set_keep_rest(set);
}

void sweep_syncs(Search *search)
{
    g_autoptr(GArray) probes = list_probes(search->plan);
    g_autoptr(LossSet) set = loss_set_new(search->plan);
    sort_by_turn(probes);
    const uint64_t spared = search->budget / 4;
    for (guint done = 0, count; done < probes->len && search->budget > spared; done += count) {
        Probe *batch = &g_array_index(probes, Probe, done);
        count = (guint)MIN(probes->len - done, search->budget - spared);
        qsort(batch, count, sizeof *batch, by_cut); /* a cursor moves forward cheaply */
        for (const Probe *probe = batch; probe < batch + count; probe++)
            if (plan_has_cut(search->plan, probe->cut) &&
                !offer_chosen(search, probe->cut, losses_of(set, probe)))
                return;
    }
}
