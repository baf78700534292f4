/* The third stage: cut after acks and around syncs and name operations, and there lose all, lose
 * one operation, keep only one, tear one, or lose nothing. */
#include "crashgen/search/stages.h"
#include "util/array.h"

typedef enum { LOSE_ALL, LOSE_ONE, KEEP_ONE, TEAR_ONE, LOSE_NOTHING, TACTICS } Tactic;

/* Acks stand in this many groups, and so have as many turns. */
enum { ACK_TURNS = 3, RARITY_SAMPLES = 8 };

typedef struct {
    Seq cut;
    uint32_t group, attempts;
    uint32_t first_tactic, first_op; /* drawn at the first attempt */
} Landmark;

typedef struct {
    Search *search;
    GArray *all;
    Rota *rota;
    GHashTable *shape_counts;
    GArray *ops; /* of the draft: the Seqs with something pending */
} Landmarks;

static bool is_turning_point(const Op *op)
{
    return op_is_sync(op) || op_is_name(op) || op->kind == OP_TRUNCATE;
}

static guint count_of(const Landmarks *landmarks, uint32_t shape)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(landmarks->shape_counts, GUINT_TO_POINTER(shape)));
}

static void find_landmarks(Landmarks *landmarks)
{
    const Trace *trace = landmarks->search->plan->trace;
    for (Seq cut = MAX(1, landmarks->search->first_cut); cut <= landmarks->search->last_cut;
         cut++) {
        const Op *op = trace_op(trace, cut), *next = cut < trace->last ? op + 1 : NULL;
        g_hash_table_insert(landmarks->shape_counts, GUINT_TO_POINTER(op->shape),
                            GUINT_TO_POINTER(count_of(landmarks, op->shape) + 1));
        if (next && op->kind != OP_ACK && !is_turning_point(op) && !is_turning_point(next))
            continue;
        const uint32_t group =
            op->kind == OP_ACK && cut > 1
                ? (uint32_t)HASH_OF(op[-1].shape, search_below(landmarks->search, ACK_TURNS), 0)
                : (uint32_t)HASH_OF(op->shape, next ? next->shape : 0);
        rota_add(landmarks->rota, group, landmarks->all->len);
        ARRAY_PUSH(landmarks->all, Landmark, .cut = cut, .group = group);
    }
}

static bool next_landmark(void *stage, Candidate *candidate)
{
    const Landmarks *landmarks = stage;
    uint32_t index;
    if (!rota_take(landmarks->rota, &index))
        return false;
    Landmark *landmark = &g_array_index(landmarks->all, Landmark, index);
    *candidate = (Candidate){landmark->cut, index, landmark->attempts++};
    return true;
}

static void list_pending_ops(Landmarks *landmarks)
{
    const Search *search = landmarks->search;
    g_array_set_size(landmarks->ops, 0);
    Seq last = 0;
    ARRAY_EACH (EffectId, id, search->draft->pending) {
        const Seq seq = effect_at(search->plan->effects, *id)->seq;
        if (seq != last)
            g_array_append_val(landmarks->ops, seq);
        last = seq;
    }
}

/* One rename among a thousand pending writes deserves more than one chance in a thousand. */
static uint32_t draw_rare_op(const Landmarks *landmarks)
{
    uint32_t best = landmarks->ops->len - 1;
    guint best_count = G_MAXUINT;
    for (uint32_t i = 0, index = best; i < RARITY_SAMPLES; i++) {
        const Seq seq = g_array_index(landmarks->ops, Seq, index);
        const guint count =
            count_of(landmarks, trace_op(landmarks->search->plan->trace, seq)->shape);
        if (count < best_count ||
            (count == best_count && search_below(landmarks->search, i + 1) == 0)) {
            best = index;
            best_count = count;
        }
        index = search_below(landmarks->search, landmarks->ops->len);
    }
    return best;
}

static GArray *realize_landmark(void *stage, const Candidate *candidate)
{
    Landmarks *landmarks = stage;
    Search *search = landmarks->search;
    Landmark *landmark = &g_array_index(landmarks->all, Landmark, candidate->index);
    list_pending_ops(landmarks);
    const uint32_t count = landmarks->ops->len, attempt = candidate->attempt;
    if (!count)
        return draft_keep_rest(search->draft);
    if (attempt == 0) {
        /* After an ack, losing all is what shows a promise to be empty. */
        const bool is_ack = trace_op(search->plan->trace, landmark->cut)->kind == OP_ACK;
        landmark->first_tactic = search_below(search, is_ack ? KEEP_ONE : TACTICS);
        landmark->first_op = draw_rare_op(landmarks);
    }
    /* Every tactic once, then the three that take an operation, for each of the others. */
    const uint32_t later = attempt < TACTICS ? 0 : attempt - TACTICS + 3;
    const Tactic tactic =
        later ? LOSE_ONE + later % 3 : (landmark->first_tactic + attempt) % TACTICS;
    const Seq seq = g_array_index(landmarks->ops, Seq, (landmark->first_op + later / 3) % count);
    if (attempt + 1 < TACTICS + 3 * (count - 1))
        rota_add(landmarks->rota, landmark->group, candidate->index);
    if (tactic == LOSE_ONE)
        draft_lose_op(search->draft, seq);
    else if (tactic == KEEP_ONE)
        draft_keep_op(search->draft, seq);
    else if (tactic == TEAR_ONE)
        search_tear(search, seq);
    return (tactic == LOSE_ALL || tactic == KEEP_ONE ? draft_lose_rest
                                                     : draft_keep_rest)(search->draft);
}

void search_landmarks(Search *search)
{
    g_autoptr(GArray) all = ARRAY_NEW(Landmark);
    g_autoptr(GArray) ops = ARRAY_NEW(Seq);
    g_autoptr(Rota) rota = rota_new(search->random);
    g_autoptr(GHashTable) shape_counts = g_hash_table_new(NULL, NULL);
    Landmarks landmarks = {search, all, rota, shape_counts, ops};
    find_landmarks(&landmarks);
    search_stage(search, &(Stage){next_landmark, realize_landmark, false}, &landmarks,
                 search->budget - search->budget / 4);
}
