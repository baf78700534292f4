/* A stage: the odd one out. A *situation* is a pending operation and the last two operations before
 * a cut, each known by its trait. A long trace has few situations, and a slip makes new ones: from
 * where it happens to where something mends it. Every situation is tried, and a rare one in many
 * ways before a common one is tried again. */
#include "crashgen/sampling/stages.h"
#include "util/array.h"

enum {
    WATCHED = 12,         /* pending operations at a time, each the latest of its trait */
    SAMPLES = 6,          /* of each situation */
    CUTS_PER_OP = 3,      /* in one situation: the second write after a slip may be what shows it */
    NEIGHBOURS = 4,       /* the latest pending operations, which are damaged along with it */
    NEIGHBOURHOOD = 1000, /* how long before it they may be */
    MOST_SITUATIONS = 200 * 1000,
};

typedef enum {
    LOSE,
    LOSE_WITH_NEIGHBOUR,
    TEAR,
    LOSE_AND_TEAR_NEIGHBOUR,
    LOSE_WITH_ALL_NEIGHBOURS,
    TACTICS,
} Tactic;

enum { ROUNDS = TACTICS * NEIGHBOURS };

typedef struct {
    Seq op, cut; /* with no operation, nothing is lost */
} Sample;

typedef struct {
    Sample samples[SAMPLES];
    uint32_t sample_count; /* that it has met, of which it keeps some */
    uint32_t op_count, cuts_of_last_op;
    Seq last_op;
    uint32_t period, attempts, lot; /* it is due after period * (attempts + 1) */
} Situation;

typedef struct {
    Seq op, durable_at;
} Watched;

typedef struct {
    Search *search;
    GArray *situations;
    GHashTable *indexes; /* by the hash of a situation, from 1 */
    GSequence *turns;    /* of Situation, the next that is due first */
} Oddities;

static void meet(Oddities *self, uint32_t key, Sample sample)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(self->indexes, GUINT_TO_POINTER(key)));
    if (!index && self->situations->len == MOST_SITUATIONS)
        return;
    if (!index) {
        index = g_array_set_size(self->situations, self->situations->len + 1)->len;
        g_hash_table_insert(self->indexes, GUINT_TO_POINTER(key), GUINT_TO_POINTER(index));
    }
    Situation *situation = &g_array_index(self->situations, Situation, index - 1);
    if (!sample.op || sample.op != situation->last_op) {
        situation->last_op = sample.op;
        situation->op_count++;
        situation->cuts_of_last_op = 0;
    }
    if (situation->cuts_of_last_op++ >= CUTS_PER_OP)
        return;
    const uint32_t met = situation->sample_count++;
    const uint32_t place = met < SAMPLES ? met : search_below(self->search, met + 1);
    if (place < SAMPLES)
        situation->samples[place] = sample;
}

/* Returns their new number. The oldest makes room. */
static guint watch(const Search *search, Watched watched[WATCHED], guint count, Seq cut)
{
    const Seq durable_at = plan_op_durable_at(search->plan, cut);
    const bool is_pending = durable_at > cut && effects_of_op(search->plan->effects, cut).count;
    guint kept = 0;
    for (guint i = 0; i < count; i++)
        if (watched[i].durable_at > cut &&
            !(is_pending && search->traits[watched[i].op] == search->traits[cut]))
            watched[kept++] = watched[i];
    if (!is_pending)
        return kept;
    if (kept == WATCHED)
        memmove(watched, watched + 1, --kept * sizeof *watched);
    watched[kept] = (Watched){.op = cut, .durable_at = durable_at};
    return kept + 1;
}

static void find_situations(Oddities *self)
{
    const Search *search = self->search;
    const Trait *traits = search->traits;
    Watched watched[WATCHED];
    guint count = 0;
    for (Seq cut = 1; cut <= search->last_cut; cut++) {
        count = watch(search, watched, count, cut);
        if (cut < search->first_cut)
            continue;
        const uint32_t context = (uint32_t)HASH_OF(traits[cut - 1], traits[cut]);
        meet(self, context, (Sample){.cut = cut});
        for (guint i = 0; i < count; i++)
            meet(self, context + traits[watched[i].op] + (watched[i].op == cut),
                 (Sample){.op = watched[i].op, .cut = cut});
    }
}

static int due_first(gconstpointer first, gconstpointer second, gpointer unused)
{
    const Situation *a = first, *b = second;
    return COMPARE(a->period * (a->attempts + 1), b->period * (b->attempts + 1))
               ?: COMPARE(a->lot, b->lot);
}

/* Common operations also meet in rare ways by chance, so the rarity of the operation counts too. */
static void schedule(Oddities *self)
{
    const Search *search = self->search;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (Seq seq = 1; seq <= search->last_cut; seq++) {
        gpointer trait = GUINT_TO_POINTER(search->traits[seq]);
        g_hash_table_insert(
            counts, trait,
            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, trait)) + 1));
    }
    ARRAY_EACH (Situation, situation, self->situations) {
        const Sample *sample = situation->samples;
        const guint peers = GPOINTER_TO_UINT(g_hash_table_lookup(
            counts, GUINT_TO_POINTER(search->traits[sample->op ?: sample->cut])));
        situation->period = g_bit_storage(situation->op_count) + g_bit_storage(peers);
        situation->lot = g_rand_int(search->random);
        g_sequence_insert_sorted(self->turns, situation, due_first, NULL);
    }
}

static bool next_situation(void *stage, Candidate *candidate)
{
    Oddities *self = stage;
    GSequenceIter *first = g_sequence_get_begin_iter(self->turns);
    if (g_sequence_iter_is_end(first))
        return false;
    Situation *situation = g_sequence_get(first);
    const uint32_t samples = MIN(situation->sample_count, SAMPLES);
    const uint32_t attempt = situation->attempts++;
    const Sample sample = situation->samples[attempt % samples];
    /* One operation gets each tactic at each of its cuts. Many take turns. */
    const uint32_t per_round = situation->op_count <= 2 || !sample.op ? samples : 1;
    *candidate = (Candidate){.cut = sample.cut,
                             .index = (uint32_t)sample.op,
                             .attempt = attempt / per_round,
                             .kept = sample.op ? MAX(sample.op - NEIGHBOURHOOD, 0) : sample.cut};
    if (situation->attempts == per_round * (sample.op ? ROUNDS : 1))
        g_sequence_remove(first);
    else
        g_sequence_sort_changed(first, due_first, NULL);
    return true;
}

/* The nth from the last, from 0, of the pending operations that are still open. 0 if there is none.
 */
static Seq neighbour(const LossSet *set, Seq own, uint32_t n)
{
    Seq last = 0;
    for (guint i = set->pending->len; i-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        const Seq seq = effect_at(set->plan->effects, id)->seq;
        if (seq == own || seq == last || set->fates[id] != FATE_OPEN)
            continue;
        if (!n--)
            return seq;
        last = seq;
    }
    return 0;
}

static GArray *realize_situation(void *stage, const Candidate *candidate)
{
    Search *search = ((Oddities *)stage)->search;
    LossSet *set = search->set;
    const Seq op = (Seq)candidate->index;
    const Tactic tactic = candidate->attempt % TACTICS;
    const uint32_t round = candidate->attempt / TACTICS;
    if (!op)
        return loss_set_keep_rest(set);
    if (tactic == TEAR)
        search_tear(search, op);
    else
        loss_set_lose_op(set, op);
    loss_set_settle(set);
    const bool is_alone = tactic == LOSE || (tactic == TEAR && !round);
    for (uint32_t i = 0; !is_alone && i < (tactic == LOSE_WITH_ALL_NEIGHBOURS ? NEIGHBOURS : 1);
         i++) {
        const Seq other = neighbour(set, op, tactic == TEAR ? round - 1 : round);
        if (other && tactic == LOSE_AND_TEAR_NEIGHBOUR)
            search_tear(search, other);
        else if (other)
            loss_set_lose_op(set, other);
    }
    return loss_set_keep_rest(set);
}

void search_oddities(Search *search, uint64_t quota)
{
    g_autoptr(GArray) situations = ARRAY_NEW(Situation);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GSequence) turns = g_sequence_new(NULL);
    Oddities self = {
        .search = search, .situations = situations, .indexes = indexes, .turns = turns};
    find_situations(&self);
    schedule(&self);
    search_stage(search, &(Stage){.next = next_situation, .realize = realize_situation}, &self,
                 quota);
}
