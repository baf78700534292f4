/* A stage: seeded random cuts and subsets. */
#include "crashgen/sampling/stages.h"

/* A subset is drawn from neighbouring effects, mostly few. Scattering losses over many makes a
 * state that is slow to build and to shrink, and little likelier to fail. */
enum { SMALLEST_WINDOW = 64, LARGEST_WINDOW = 2048, WIDE_ONE_IN = 16 };

static void lose_or_stop(Search *search, EffectId id)
{
    const Effects *effects = search->plan->effects;
    const Effect *effect = effect_at(effects, id);
    const uint64_t stops = plan_stop_count(search->plan, id);
    const bool stops_short = stops && g_rand_boolean(search->random);
    loss_set_lose(
        search->set,
        (Loss){.effect = id,
               .stopped_at =
                   stops_short ? effect_stop(effects, effect, search_below(search, stops)) : 0});
}

void search_tear(Search *search, Seq seq)
{
    enum { ONE_PART, HEAD, TAIL, ALL_BUT_LAST, WAYS };
    const EffectRun own = effects_of_op(search->plan->effects, seq);
    EffectId from = own.first, to = own.first + own.count;
    if (to - from > 1) {
        const EffectId middle = from + 1 + search_below(search, to - from - 1);
        const uint32_t way = search_below(search, WAYS);
        if (way == ONE_PART || way == TAIL)
            from = middle;
        if (way != TAIL) /* the last part of an append is its size */
            to = way == ALL_BUT_LAST ? to - 1 : middle + (way == ONE_PART);
    }
    for (EffectId id = from; id < to; id++)
        lose_or_stop(search, id);
}

static bool next_cut(void *stage, Candidate *candidate)
{
    const Search *search = stage;
    *candidate = (Candidate){
        .cut = search->first_cut +
               (Seq)search_below(search, (uint64_t)(search->last_cut - search->first_cut) + 1)};
    candidate->kept = search_horizon(search, candidate->cut);
    return true;
}

/* What is lost together. */
typedef enum { BY_EFFECT, BY_OPERATION, BY_FILE, BY_PART, GRAINS } Grain;

static uint32_t lot_of(const Effects *effects, EffectId id, Grain grain)
{
    const Effect *effect = effect_at(effects, id);
    if (grain == BY_FILE)
        return effect_op(effects, id)->ino * 2 + effect_is_name(effect);
    if (grain == BY_PART)
        return effect->part;
    return grain == BY_OPERATION ? (uint32_t)effect->seq : id;
}

static GArray *realize_subset(void *stage, const Candidate *candidate)
{
    Search *search = stage;
    const GArray *pending = search->set->pending;
    const guint window = search_below(search, WIDE_ONE_IN) ? SMALLEST_WINDOW : LARGEST_WINDOW;
    const guint count = MIN(pending->len, window);
    const guint first = search_below(search, pending->len - count + 1);
    const Grain grain = search_below(search, GRAINS);
    const uint32_t salt = g_rand_int(search->random);
    /* Choosing losses and choosing survivors reach different states, as each drags others along. */
    const bool chooses_losses = count < pending->len || g_rand_boolean(search->random);
    const uint32_t one_in = 2U << search_below(search, g_bit_storage(count / 2));
    for (guint i = first; i < first + count; i++) {
        const EffectId id = g_array_index(pending, EffectId, i);
        if ((uint32_t)HASH_OF(salt, lot_of(search->plan->effects, id, grain)) % one_in)
            continue;
        if (chooses_losses)
            lose_or_stop(search, id);
        else
            loss_set_keep(search->set, id);
    }
    return (chooses_losses ? loss_set_keep_rest : loss_set_lose_rest)(search->set);
}

void search_randomly(Search *search, uint64_t quota)
{
    search_stage(
        search, &(Stage){.next = next_cut, .realize = realize_subset, .ends_when_repetitive = true},
        search, quota);
}
