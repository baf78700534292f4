/* Each state that is offered brings its variants: the same with stale bytes, and with lost times.
 */
#include "crashgen/search/stages.h"
#include "util/array.h"

enum { STATES_PER_LOST_TIMES = 8 /* in a sample */ };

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
    loss_set_begin(set, cut);
    ARRAY_EACH (const Loss, loss, losses)
        loss_set_lose(set, *loss);
}

/* Offers up to `most` of them. The last of the choices is that all files lose their times. */
static void offer_lost_times(Search *search, Seq cut, const GArray *losses, uint64_t most)
{
    LossSet *set = search->set;
    if (!search->loses_times || !effects_have_times(search->plan->effects))
        return;
    begin_with(set, cut, losses);
    g_autoptr(GArray) losable = loss_set_losable_times(set);
    const guint choices = losable->len + (losable->len > 1);
    /* Not from `random`, so that the other states are the same for every checker. */
    const Hash salt = HASH_OF(search->seed, search->lost_times_offers);
    const guint first = salt % 2 ? choices - 1 : (guint)(salt / 2 % MAX(choices, 1));
    for (guint i = 0; i < MIN(choices, most) && !search->is_stopped; i++) {
        const guint choice = (first + i) % choices;
        begin_with(set, cut, losses);
        for (guint file = 0; file < losable->len; file++)
            if (choice == file || choice == losable->len)
                loss_set_lose(set, (Loss){.effect = g_array_index(losable, EffectId, file)});
        search->lost_times_offers++;
        offer_one(search, cut, loss_set_keep_rest(set));
    }
}

static bool offer_with_times(Search *search, Seq cut, GArray *losses)
{
    const bool is_new = offer_one(search, cut, g_array_ref(losses));
    search->new_offers += is_new;
    if (search->tells_times_apart)
        offer_lost_times(search, cut, losses, UINT64_MAX);
    else if (is_new && search->new_offers % STATES_PER_LOST_TIMES == 0)
        offer_lost_times(search, cut, losses, 1);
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
    offer_lost_times(search, search->last_cut, none, quota);
}
