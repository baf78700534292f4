/* A stage: cut after acks and around syncs and name operations, and there lose all, lose
 * one operation, keep only one, tear one, or lose nothing. */
#include "crashgen/sampling/stages.h"
#include "util/array.h"

typedef enum { LOSE_ALL, LOSE_ONE, KEEP_ONE, TEAR_ONE, LOSE_NOTHING, TACTICS } Tactic;

/* Acks are spread over this many groups of the queue, so they get that many turns in each round. */
enum { ACK_TURNS = 3, RARITY_SAMPLES = 8 };

typedef struct {
    Seq cut;
    uint32_t group, attempts;
    uint32_t first_tactic, first_op, most_attempts; /* found at the first attempt */
} SyncPoint;

typedef struct {
    Search *search;
    GArray *all;
    FairQueue *queue;
    GHashTable *shape_counts;
    GArray *ops; /* of the set: the Seqs with something pending */
} SyncPoints;

static bool is_turning_point(const Op *op)
{
    return op_is_sync(op) || op_is_name(op) || op->kind == OP_TRUNCATE;
}

static guint count_of(const SyncPoints *points, uint32_t shape)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(points->shape_counts, GUINT_TO_POINTER(shape)));
}

static void find_points(SyncPoints *points)
{
    const Trace *trace = points->search->plan->trace;
    for (Seq cut = MAX(1, points->search->first_cut); cut <= points->search->last_cut; cut++) {
        const Op *op = trace_op(trace, cut), *next = cut < trace->last ? op + 1 : NULL;
        g_hash_table_insert(points->shape_counts, GUINT_TO_POINTER(op->shape),
                            GUINT_TO_POINTER(count_of(points, op->shape) + 1));
        if (next && op->kind != OP_ACK && !is_turning_point(op) && !is_turning_point(next))
            continue;
        const uint32_t group =
            op->kind == OP_ACK && cut > 1
                ? (uint32_t)HASH_OF(op[-1].shape, search_below(points->search, ACK_TURNS), 0)
                : (uint32_t)HASH_OF(op->shape, next ? next->shape : 0);
        fair_queue_add(points->queue, group, points->all->len);
        ARRAY_PUSH(points->all, SyncPoint, .cut = cut, .group = group);
    }
}

static bool next_point(void *stage, Candidate *candidate)
{
    const SyncPoints *points = stage;
    uint32_t index;
    if (!fair_queue_take(points->queue, &index))
        return false;
    SyncPoint *point = &g_array_index(points->all, SyncPoint, index);
    *candidate = (Candidate){.cut = point->cut,
                             .index = index,
                             .attempt = point->attempts++,
                             .kept = search_horizon(points->search, point->cut)};
    /* At once, so that a batch can have many at one cut: a way back costs a replay of the trace. */
    if (point->attempts < point->most_attempts)
        fair_queue_add(points->queue, point->group, index);
    return true;
}

static void list_pending_ops(SyncPoints *points)
{
    const Search *search = points->search;
    Seq *ops = (Seq *)(void *)g_array_set_size(points->ops, search->set->pending->len)->data;
    guint count = 0;
    ARRAY_EACH (EffectId, id, search->set->pending) {
        const Seq seq = effect_at(search->plan->effects, *id)->seq;
        if (!count || seq != ops[count - 1])
            ops[count++] = seq;
    }
    g_array_set_size(points->ops, count);
}

/* One rename among a thousand pending writes deserves more than one chance in a thousand. */
static uint32_t draw_rare_op(const SyncPoints *points)
{
    uint32_t best = points->ops->len - 1;
    guint best_count = G_MAXUINT;
    for (uint32_t i = 0, index = best; i < RARITY_SAMPLES; i++) {
        const Seq seq = g_array_index(points->ops, Seq, index);
        const guint count = count_of(points, trace_op(points->search->plan->trace, seq)->shape);
        if (count < best_count ||
            (count == best_count && search_below(points->search, i + 1) == 0)) {
            best = index;
            best_count = count;
        }
        index = search_below(points->search, points->ops->len);
    }
    return best;
}

static GArray *realize_point(void *stage, const Candidate *candidate)
{
    SyncPoints *points = stage;
    Search *search = points->search;
    SyncPoint *point = &g_array_index(points->all, SyncPoint, candidate->index);
    list_pending_ops(points);
    const uint32_t count = points->ops->len, attempt = candidate->attempt;
    if (!count)
        return loss_set_keep_rest(search->set);
    if (attempt == 0) {
        /* After an ack, losing all is what shows a promise to be empty. */
        const bool is_ack = trace_op(search->plan->trace, point->cut)->kind == OP_ACK;
        point->first_tactic = search_below(search, is_ack ? KEEP_ONE : TACTICS);
        point->first_op = draw_rare_op(points);
        point->most_attempts = TACTICS + 3 * (count - 1);
        fair_queue_add(points->queue, point->group, candidate->index);
    }
    /* Every tactic once, then the three that take an operation, for each of the others. */
    const uint32_t later = attempt < TACTICS ? 0 : attempt - TACTICS + 3;
    const Tactic tactic = later ? LOSE_ONE + later % 3 : (point->first_tactic + attempt) % TACTICS;
    const Seq seq = g_array_index(points->ops, Seq, (point->first_op + later / 3) % count);
    if (tactic == LOSE_ONE)
        loss_set_lose_op(search->set, seq);
    else if (tactic == KEEP_ONE)
        loss_set_keep_op(search->set, seq);
    else if (tactic == TEAR_ONE)
        search_tear(search, seq);
    return (tactic == LOSE_ALL || tactic == KEEP_ONE ? loss_set_lose_rest
                                                     : loss_set_keep_rest)(search->set);
}

void search_sync_points(Search *search, uint64_t quota)
{
    g_autoptr(GArray) all = ARRAY_NEW(SyncPoint);
    g_autoptr(GArray) ops = ARRAY_NEW(Seq);
    g_autoptr(FairQueue) queue = fair_queue_new(search->random);
    g_autoptr(GHashTable) shape_counts = g_hash_table_new(NULL, NULL);
    SyncPoints points = {
        .search = search, .all = all, .queue = queue, .shape_counts = shape_counts, .ops = ops};
    find_points(&points);
    search_stage(search, &(Stage){.next = next_point, .realize = realize_point}, &points, quota);
}
