/* Each state that is offered brings its variants: the same with stale bytes, and with lost times.
 */
#include "crashgen/search/offers.h"
#include "util/array.h"

enum { STATES_PER_LOST_TIMES = 8 /* in a sample */, POSTPONED_BATCH = 64 };

static bool offer_one(Search *search, Seq cut, GArray *losses)
{
    const Offer offer = search->offer(search->context, cut, losses);
    search->is_stopped |= offer == OFFER_STOP;
    if (offer == OFFER_NEW && search->budget != STATES_ALL)
        search->budget--;
    return offer == OFFER_NEW;
}

static void begin_with(LossSet *set, Seq cut, const GArray *losses)
{
    const Effects *effects = set->plan->effects;
    if (set->plan->order) /* in a journal, what is kept decides which times can be lost */
        loss_set_begin(set, cut);
    else if (!losses->len)
        loss_set_begin_after(set, cut, cut);
    else
        loss_set_begin_between(set,
                               effect_at(effects, g_array_index(losses, Loss, 0).effect)->seq - 1,
                               effect_at(effects, ARRAY_LAST(losses, Loss).effect)->seq, cut);
    ARRAY_EACH (const Loss, loss, losses)
        loss_set_lose(set, *loss);
}

/* The times that a state can lose: those of each file in `alone`, and then `all`. */
typedef struct {
    GArray *all, *alone; /* of EffectId */
    guint count;
} TimeChoices;

static void time_choices_clear(TimeChoices *choices)
{
    g_clear_pointer(&choices->all, g_array_unref);
    g_clear_pointer(&choices->alone, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimeChoices, time_choices_clear)

/* Such a file falls back only to its creation, which hardly changes its place among the others. */
static bool are_first_of_new_file(const Effects *effects, EffectId times)
{
    const Ino ino = effect_op(effects, times)->ino;
    return times == effects->first_times[ino] && ino > trace_start(effects->trace)->last_ino;
}

static TimeChoices time_choices(Search *search, Seq cut, const GArray *losses)
{
    const Effects *effects = search->plan->effects;
    if (!search->loses_times || !effects_have_times(effects))
        return (TimeChoices){0};
    begin_with(search->set, cut, losses);
    TimeChoices choices = {.all = loss_set_losable_times(search->set),
                           .alone = ARRAY_NEW(EffectId)};
    ARRAY_EACH (const EffectId, id, choices.all)
        if (choices.all->len > 1 && !are_first_of_new_file(effects, *id))
            g_array_append_val(choices.alone, *id);
    choices.count = choices.alone->len + (choices.all->len > 0);
    return choices;
}

static GArray *with_times_lost(LossSet *set, Seq cut, const GArray *losses,
                               const TimeChoices *choices, guint choice)
{
    begin_with(set, cut, losses);
    if (choice < choices->alone->len)
        loss_set_lose(set, (Loss){.effect = g_array_index(choices->alone, EffectId, choice)});
    else
        ARRAY_EACH (const EffectId, id, choices->all)
            loss_set_lose(set, (Loss){.effect = *id});
    return loss_set_keep_rest(set);
}

static void offer_all_lost_times(Search *search, Seq cut, const GArray *losses)
{
    g_auto(TimeChoices) choices = time_choices(search, cut, losses);
    for (guint choice = 0; choice < choices.count && !search->is_stopped; choice++)
        offer_one(search, cut, with_times_lost(search->set, cut, losses, &choices, choice));
}

void search_offer_postponed(Search *search)
{
    ARRAY_EACH (const Postponed, state, search->postponed)
        offer_one(search, state->cut, state->losses);
    g_array_set_size(search->postponed, 0);
}

static void sample_lost_times(Search *search, Seq cut, const GArray *losses, uint64_t most)
{
    g_auto(TimeChoices) choices = time_choices(search, cut, losses);
    if (!choices.count)
        return;
    /* Not from `random`, so that the other states are the same for every checker. */
    const Hash salt = HASH_OF(search->seed, search->new_offers);
    const guint first = salt % 2 ? choices.count - 1 : (guint)(salt / 2 % choices.count);
    for (guint i = 0; i < MIN(choices.count, most); i++)
        ARRAY_PUSH(search->postponed, Postponed, .cut = cut,
                   .losses = with_times_lost(search->set, cut, losses, &choices,
                                             (first + i) % choices.count));
    if (search->postponed->len >= POSTPONED_BATCH)
        search_offer_postponed(search);
}

static bool offer_with_times(Search *search, Seq cut, GArray *losses)
{
    const bool is_new = offer_one(search, cut, g_array_ref(losses));
    search->new_offers += is_new;
    if (search->tells_times_apart)
        offer_all_lost_times(search, cut, losses);
    else if (is_new && search->postponed && search->new_offers % STATES_PER_LOST_TIMES == 0)
        sample_lost_times(search, cut, losses, 1);
    return is_new;
}

bool search_offer(Search *search, Seq cut, GArray *offered)
{
    g_autoptr(GArray) losses = offered;
    const bool is_new = offer_with_times(search, cut, losses);
    if (!search->plan->effects->has_garbage || search->is_stopped)
        return is_new;
    g_autoptr(GArray) stale = g_array_copy(losses);
    return (losses_make_stale(search->plan->effects, stale) &&
            offer_with_times(search, cut, stale)) ||
           is_new;
}

void search_last_times(Search *search, uint64_t quota)
{
    g_autoptr(GArray) none = ARRAY_NEW(Loss);
    sample_lost_times(search, search->last_cut, none, quota);
}
