/* One pass counts what each class meets, and a second finds where it meets what it seldom does. */
#include "crashgen/sampling/habits.h"

#include "crashgen/sampling/traits.h"
#include "util/array.h"

enum {
    CLASSES = 64, /* the commonest shapes, and the last for all others */
    RARE_CLASS = CLASSES - 1,
    MOST_PLACES = 8,   /* a file that is written in no more has a shape for each */
    HABIT_ONE_IN = 12, /* what happens more often is no lapse */
    LAPSES_PER_HABIT = 3,
    RECENT = 256, /* operations */
};

typedef uint8_t Class;
typedef uint64_t Classes; /* a bit for each */

#define EACH_CLASS(class, set)                                                                     \
    for (Classes left_ = (set), class; left_ && (class = (Classes)__builtin_ctzll(left_), true);   \
         left_ &= left_ - 1)

typedef struct {
    Seq op, durable_at;
    Classes met; /* that have come while it was pending */
} Pending;

typedef struct {
    uint32_t count, lapses;
} Tally;

/* What an operation meets. */
typedef enum { OVERTAKES, FOLLOWS, SKIPS, RELATIONS } Relation;

typedef struct {
    const Plan *plan;
    Seq first, last;
    Class *classes; /* by Seq */
    uint32_t counts[CLASSES], kind_counts[1 << OP_KIND_BITS];
    uint64_t waits[CLASSES]; /* how long they were pending, in all */
    Tally tallies[CLASSES][RELATIONS][CLASSES];
    GArray *lapses; /* NULL in the first pass */
    /* Of one pass. Of each class it keeps the latest, and a recent one that stays pending longest.
     */
    Pending pending[CLASSES][2];
    Classes with_pending, seen, since[CLASSES];
} Habits;

static guint add_one(GHashTable *counts, uint32_t key)
{
    const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(key))) + 1;
    g_hash_table_insert(counts, GUINT_TO_POINTER(key), GUINT_TO_POINTER(count));
    return count;
}

static guint count_of(GHashTable *counts, uint32_t key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(key)));
}

static uint32_t placed(uint32_t shape, const Op *op)
{
    return shape + (uint32_t)(op->offset * 0x9e3779b97f4a7c15U >> 32);
}

static uint32_t *placed_shapes(const Trace *trace)
{
    uint32_t *shapes = plain_shapes(trace);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) place_counts = g_hash_table_new(NULL, NULL);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op->kind == OP_WRITE && count_of(place_counts, shapes[seq]) <= MOST_PLACES &&
            g_hash_table_add(places, GUINT_TO_POINTER(placed(shapes[seq], op))))
            add_one(place_counts, shapes[seq]);
    }
    for (Seq seq = 1; seq <= trace->last; seq++)
        if (trace_op(trace, seq)->kind == OP_WRITE &&
            count_of(place_counts, shapes[seq]) <= MOST_PLACES)
            shapes[seq] = placed(shapes[seq], trace_op(trace, seq));
    return shapes;
}

static int common_first(gconstpointer first, gconstpointer second, gpointer counts)
{
    const uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return COMPARE(count_of(counts, b), count_of(counts, a)) ?: COMPARE(a, b);
}

static void classify(Habits *self)
{
    const Trace *trace = self->plan->trace;
    g_autofree uint32_t *shapes = placed_shapes(trace);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL); /* from 1 */
    g_autoptr(GArray) distinct = ARRAY_NEW(uint32_t);
    for (Seq seq = 1; seq <= trace->last; seq++)
        if (add_one(counts, shapes[seq]) == 1)
            g_array_append_val(distinct, shapes[seq]);
    g_array_sort_with_data(distinct, common_first, counts);
    for (guint i = 0; i < MIN(distinct->len, RARE_CLASS); i++)
        g_hash_table_insert(ranks, GUINT_TO_POINTER(g_array_index(distinct, uint32_t, i)),
                            GUINT_TO_POINTER(i + 1));
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Class class = self->classes[seq] =
            (Class)((count_of(ranks, shapes[seq]) ?: CLASSES) - 1);
        const Seq durable_at = plan_op_durable_at(self->plan, seq);
        self->counts[class]++;
        self->kind_counts[trace_op(trace, seq)->kind]++;
        self->waits[class] += durable_at > seq ? MIN(durable_at - seq, RECENT) : 0;
    }
}

static double usual_wait(const Habits *self, Seq op)
{
    const Class class = self->classes[op];
    return (double)self->waits[class] / self->counts[class];
}

static bool lapse_has(const Lapse *lapse, Seq op)
{
    for (size_t i = 0; i < LAPSE_OPS; i++)
        if (lapse->ops[i] == op)
            return true;
    return false;
}

/* 0 if there is none that the lapse lacks. */
static Seq most_urgent(const Habits *self, const Lapse *lapse)
{
    Seq best = 0;
    EACH_CLASS (class, self->with_pending)
        for (size_t i = 0; i < 2; i++) {
            const Pending *pending = &self->pending[class][i];
            if (pending->durable_at > lapse->cut && pending->op > lapse->cut - RECENT &&
                !lapse_has(lapse, pending->op) &&
                (!best || usual_wait(self, pending->op) < usual_wait(self, best)))
                best = pending->op;
        }
    return best;
}

static void add_lapse(Habits *self, Lapse lapse)
{
    if (plan_op_durable_at(self->plan, lapse.ops[0]) <= lapse.cut)
        lapse.ops[0] = 0;
    for (size_t i = 0; i < LAPSE_OPS; i++)
        lapse.ops[i] = lapse.ops[i] ?: most_urgent(self, &lapse);
    g_array_append_val(self->lapses, lapse);
}

/* In the second pass: whether it is rare, and has not had its lapses yet. */
static bool is_lapse(Tally *tally, uint32_t occasions)
{
    return tally->count <= occasions / HABIT_ONE_IN && tally->lapses++ < LAPSES_PER_HABIT;
}

static void meet(Habits *self, Seq cut, Relation relation, Classes other, Seq suspect)
{
    const Class class = self->classes[cut];
    Tally *tally = &self->tallies[class][relation][other];
    /* What is itself rare breaks no habit by being there. */
    const uint32_t occasions =
        relation == SKIPS ? self->counts[class] : MIN(self->counts[class], self->counts[other]);
    if (!self->lapses)
        tally->count++;
    else if (cut >= self->first && cut <= self->last && is_lapse(tally, occasions))
        add_lapse(self, (Lapse){.cut = cut,
                                .ops = {suspect},
                                .share = (float)tally->count / (float)occasions,
                                .is_overdue = relation == OVERTAKES});
}

static void meet_rarity(Habits *self, Seq cut)
{
    const Class class = self->classes[cut];
    Tally *tally = &self->tallies[class][SKIPS][class]; /* no class can skip itself */
    const uint32_t occasions = self->kind_counts[trace_op(self->plan->trace, cut)->kind];
    tally->count = self->counts[class];
    if (cut >= self->first && cut <= self->last && is_lapse(tally, occasions))
        add_lapse(
            self,
            (Lapse){.cut = cut, .ops = {cut}, .share = (float)tally->count / (float)occasions});
}

static void note_pending(Habits *self, Seq cut)
{
    const Class class = self->classes[cut];
    const Seq durable_at = plan_op_durable_at(self->plan, cut);
    if (durable_at <= cut || !effects_of_op(self->plan->effects, cut).count)
        return;
    Pending *latest = &self->pending[class][0], *longest = &self->pending[class][1];
    if (latest->durable_at >= longest->durable_at || longest->op < cut - RECENT)
        *longest = *latest;
    *latest = (Pending){.op = cut, .durable_at = durable_at};
    self->with_pending |= (Classes)1 << class;
}

/* Each pending operation counts once for each class that overtakes it. */
static void meet_pending(Habits *self, Seq cut)
{
    const Classes own = (Classes)1 << self->classes[cut];
    EACH_CLASS (class, self->with_pending) {
        Pending *pending = self->pending[class];
        if (MAX(pending[0].durable_at, pending[1].durable_at) <= cut)
            self->with_pending &= ~((Classes)1 << class);
        for (size_t i = 0; i < 2; i++) {
            if (pending[i].durable_at <= cut || pending[i].op == cut || pending[i].met & own)
                continue;
            pending[i].met |= own;
            meet(self, cut, OVERTAKES, class, pending[i].op);
        }
    }
}

static void meet_neighbours(Habits *self, Seq cut)
{
    const Class class = self->classes[cut];
    const Classes own = (Classes)1 << class;
    EACH_CLASS (other, self->seen & ~own) {
        if (self->seen & own)
            meet(self, cut, self->since[class] >> other & 1 ? FOLLOWS : SKIPS, other, cut);
        self->since[other] |= own;
    }
    self->since[class] = 0;
    self->seen |= own;
}

static void pass(Habits *self)
{
    memset(self->pending, 0, sizeof self->pending);
    self->with_pending = self->seen = 0;
    for (Seq cut = 1; cut <= self->plan->trace->last; cut++) {
        note_pending(self, cut);
        meet_pending(self, cut);
        meet_neighbours(self, cut);
        if (self->lapses)
            meet_rarity(self, cut);
    }
}

GArray *find_lapses(const Plan *plan, Seq first, Seq last)
{
    g_autofree Class *classes = g_new0(Class, plan->trace->last + 1);
    g_autofree Habits *self = g_new0(Habits, 1);
    self->plan = plan;
    self->first = first;
    self->last = last;
    self->classes = classes;
    classify(self);
    pass(self);
    self->lapses = ARRAY_NEW(Lapse);
    pass(self);
    return self->lapses;
}
