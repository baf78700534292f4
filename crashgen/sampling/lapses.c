/* A stage: where a habit is broken, lose and tear the few operations that matter there, in every
 * combination. The rarest lapses and the simplest damage come first. */
#include "crashgen/sampling/habits.h"
#include "crashgen/sampling/stages.h"
#include "util/array.h"

/* What happens to one operation. Those with fewer parts have only the first ways. */
typedef enum { KEEP, LOSE, LOSE_FIRST_PART, LOSE_LAST_PART, KEEP_LAST_PART, TEAR, WAYS } Way;

/* A *combination* is a Way for each of a lapse's operations, as the digits of a number. */
enum { COMBINATIONS = WAYS * WAYS * WAYS, MOST_LAPSES = 1024 };
G_STATIC_ASSERT(LAPSE_OPS == 3);

typedef struct {
    double due;
    uint32_t lapse, combination;
} Attempt;

typedef struct {
    Search *search;
    GArray *lapses, *attempts;
    guint taken;
} Lapses;

static Way way_in(uint32_t combination, size_t place)
{
    for (; place; place--)
        combination /= WAYS;
    return combination % WAYS;
}

static Way ways_of(const Effects *effects, Seq op)
{
    if (!op)
        return LOSE;
    const uint32_t parts = effects_of_op(effects, op).count;
    return parts > 2 ? WAYS : (parts == 2 ? KEEP_LAST_PART : LOSE_FIRST_PART);
}

/* How many times as unlikely to fail as the likeliest state of a lapse; 0 if there is no such. */
static double remoteness(const Effects *effects, const Lapse *lapse, uint32_t combination)
{
    static const double by_place[LAPSE_OPS] = {1, 2, 3};
    double product = lapse->is_overdue ? 1 : 2;
    if (!combination)
        return 2;
    if (way_in(combination, 0) == KEEP)
        product *= 1.5;
    for (size_t place = 0; place < LAPSE_OPS; place++) {
        const Way way = way_in(combination, place);
        if (way >= ways_of(effects, lapse->ops[place]))
            return 0;
        if (way != KEEP)
            product *= by_place[place] * (way == LOSE ? 1 : 1.5);
    }
    return product;
}

static int rare_first(gconstpointer first, gconstpointer second)
{
    const Lapse *a = first, *b = second;
    return COMPARE(a->share, b->share);
}

static int due_first(gconstpointer first, gconstpointer second)
{
    return COMPARE(((const Attempt *)first)->due, ((const Attempt *)second)->due);
}

static void plan_attempts(Lapses *self)
{
    g_array_sort(self->lapses, rare_first);
    for (uint32_t i = 0; i < MIN(self->lapses->len, MOST_LAPSES); i++) {
        const Lapse *lapse = &g_array_index(self->lapses, Lapse, i);
        for (uint32_t combination = 0; combination < COMBINATIONS; combination++) {
            const double factor = remoteness(self->search->plan->effects, lapse, combination);
            if (factor > 0)
                ARRAY_PUSH(self->attempts, Attempt, .due = factor * lapse->share, .lapse = i,
                           .combination = combination);
        }
    }
    g_array_sort(self->attempts, due_first);
}

static bool next_attempt(void *stage, Candidate *candidate)
{
    Lapses *self = stage;
    if (self->taken == self->attempts->len)
        return false;
    const Attempt *attempt = &g_array_index(self->attempts, Attempt, self->taken++);
    const Lapse *lapse = &g_array_index(self->lapses, Lapse, attempt->lapse);
    *candidate = (Candidate){.cut = lapse->cut,
                             .index = attempt->lapse,
                             .attempt = attempt->combination,
                             .kept = lapse->cut};
    for (size_t place = 0; place < LAPSE_OPS; place++)
        if (way_in(attempt->combination, place) != KEEP)
            candidate->kept = MIN(candidate->kept, lapse->ops[place] - 1);
    return true;
}

static void damage(Search *search, Seq op, Way way)
{
    const EffectRun own = effects_of_op(search->plan->effects, op);
    const EffectId last = own.first + own.count - 1;
    if (way == TEAR)
        search_tear(search, op);
    for (EffectId id = own.first; id <= last; id++)
        if (way == LOSE || (way == LOSE_FIRST_PART && id == own.first) ||
            (way == LOSE_LAST_PART && id == last) || (way == KEEP_LAST_PART && id < last))
            loss_set_lose(search->set, (Loss){.effect = id});
    loss_set_settle(search->set);
}

static GArray *realize_attempt(void *stage, const Candidate *candidate)
{
    const Lapses *self = stage;
    const Lapse *lapse = &g_array_index(self->lapses, Lapse, candidate->index);
    for (size_t place = 0; place < LAPSE_OPS; place++)
        if (way_in(candidate->attempt, place) != KEEP)
            damage(self->search, lapse->ops[place], way_in(candidate->attempt, place));
    return loss_set_keep_rest(self->search->set);
}

void search_lapses(Search *search, uint64_t quota)
{
    g_autoptr(GArray) lapses = find_lapses(search->plan, search->first_cut, search->last_cut);
    g_autoptr(GArray) attempts = ARRAY_NEW(Attempt);
    Lapses self = {.search = search, .lapses = lapses, .attempts = attempts};
    plan_attempts(&self);
    search_stage(search, &(Stage){.next = next_attempt, .realize = realize_attempt}, &self, quota);
}
