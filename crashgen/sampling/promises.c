/* A stage: at one ack of each pattern, and at the end, lose all that is pending, and then lose or
 * tear each operation. A program may work for long and promise once, so these few cuts can be the
 * only ones at which anything is expected. */
#include "crashgen/sampling/stages.h"
#include "util/array.h"

enum { MOST_PATTERNS = 32, MOST_OPS_PER_CUT = 4096 };

typedef enum { LOSE_ALL, LOSE_ONE, TEAR_ONE } Tactic;

typedef struct {
    Seq cut;
    uint32_t count;
} Pattern;

typedef struct {
    Search *search;
    GArray *candidates;
    FairQueue *queue;
} Promises;

static int rare_first(gconstpointer first, gconstpointer second)
{
    const Pattern *a = first, *b = second;
    return COMPARE(a->count, b->count) ?: COMPARE(b->cut, a->cut);
}

static GArray *find_patterns(const Search *search)
{
    GArray *patterns = ARRAY_NEW(Pattern);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL); /* from 1 */
    for (Seq cut = MAX(1, search->first_cut); cut <= search->last_cut; cut++) {
        if (trace_op(search->plan->trace, cut)->kind != OP_ACK)
            continue;
        gpointer key = GUINT_TO_POINTER(HASH_OF(search->traits[cut - 1], search->traits[cut]));
        if (!g_hash_table_contains(indexes, key))
            g_hash_table_insert(
                indexes, key, GUINT_TO_POINTER(g_array_set_size(patterns, patterns->len + 1)->len));
        Pattern *pattern = &g_array_index(patterns, Pattern,
                                          GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key)) - 1);
        if (!search_below(search, ++pattern->count))
            pattern->cut = cut;
    }
    ARRAY_PUSH(patterns, Pattern, .cut = search->last_cut);
    g_array_sort(patterns, rare_first);
    return patterns;
}

static void add(Promises *self, Seq cut, Seq op, Tactic tactic)
{
    fair_queue_add(self->queue, (uint32_t)HASH_OF(cut, self->search->traits[op], tactic),
                   self->candidates->len);
    ARRAY_PUSH(self->candidates, Candidate, .cut = cut, .index = (uint32_t)op, .attempt = tactic,
               .kept = MAX(op - 1, 0), .is_single = op > 0);
}

/* Of very many pending operations it takes some, and the first of every trait. */
static void add_cut(Promises *self, Seq cut)
{
    const Search *search = self->search;
    const Effects *effects = search->plan->effects;
    g_autoptr(GHashTable) traits = g_hash_table_new(NULL, NULL);
    loss_set_begin(search->set, cut);
    const guint stride = search->set->pending->len / MOST_OPS_PER_CUT + 1;
    Seq last = 0;
    ARRAY_EACH (const EffectId, id, search->set->pending) {
        const Seq op = effect_at(effects, *id)->seq;
        if (op == last)
            continue;
        last = op;
        if (!g_hash_table_add(traits, GUINT_TO_POINTER(search->traits[op])) &&
            search_below(search, stride))
            continue;
        add(self, cut, op, LOSE_ONE);
        if (effects_of_op(effects, op).count > 1)
            add(self, cut, op, TEAR_ONE);
    }
}

static bool next_candidate(void *stage, Candidate *candidate)
{
    Promises *self = stage;
    uint32_t index;
    if (!fair_queue_take(self->queue, &index))
        return false;
    *candidate = g_array_index(self->candidates, Candidate, index);
    return true;
}

static GArray *realize_candidate(void *stage, const Candidate *candidate)
{
    Search *search = ((Promises *)stage)->search;
    if (candidate->attempt == LOSE_ALL)
        return loss_set_lose_rest(search->set);
    if (candidate->attempt == TEAR_ONE)
        search_tear(search, (Seq)candidate->index);
    else
        loss_set_lose_op(search->set, (Seq)candidate->index);
    return loss_set_keep_rest(search->set);
}

void search_promises(Search *search, uint64_t quota)
{
    g_autoptr(GArray) patterns = find_patterns(search);
    g_autoptr(GArray) candidates = ARRAY_NEW(Candidate);
    g_autoptr(FairQueue) queue = fair_queue_new(search->random);
    Promises self = {.search = search, .candidates = candidates, .queue = queue};
    const Stage stage = {.next = next_candidate, .realize = realize_candidate};
    const uint64_t budget = search->budget;
    g_array_set_size(patterns, (guint)MIN(patterns->len, MIN(quota / 2 + 1, MOST_PATTERNS)));
    ARRAY_EACH (const Pattern, pattern, patterns)
        add(&self, pattern->cut, 0, LOSE_ALL);
    search_stage(search, &stage, &self, quota);
    ARRAY_EACH (const Pattern, pattern, patterns)
        add_cut(&self, pattern->cut);
    search_stage(search, &stage, &self, quota - MIN(quota, budget - search->budget));
}
