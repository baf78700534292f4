/* The second stage: lose or tear one operation at the last cut where it can be lost. All that may
 * overtake it has done so by then, and all that was promised meanwhile is in force. */
#include "crashgen/search/stages.h"

enum { LOSE, TEAR, WAYS };

typedef struct {
    Search *search;
    Rota *rota;
} LastChances;

static Seq last_chance_of(const Search *search, Seq seq)
{
    const Plan *plan = search->plan;
    const EffectId first = plan->effects->through[seq - 1];
    return first == plan->effects->through[seq]
               ? 0
               : MIN(plan->durable_at[first] - 1, search->last_cut);
}

static bool next_op(void *stage, Candidate *candidate)
{
    const LastChances *chances = stage;
    uint32_t item;
    if (!rota_take(chances->rota, &item))
        return false;
    *candidate =
        (Candidate){last_chance_of(chances->search, (Seq)(item / WAYS)), item / WAYS, item % WAYS};
    return true;
}

static GArray *lose_op(void *stage, const Candidate *candidate)
{
    Search *search = ((LastChances *)stage)->search;
    if (candidate->attempt == TEAR)
        search_tear(search, (Seq)candidate->index);
    else
        draft_lose_op(search->draft, (Seq)candidate->index);
    return draft_keep_rest(search->draft);
}

void search_last_chances(Search *search)
{
    const Trace *trace = search->plan->trace;
    g_autoptr(Rota) rota = rota_new(search->random);
    for (Seq seq = 1; seq <= search->last_cut; seq++) {
        const Seq cut = last_chance_of(search, seq);
        const EffectId *through = search->plan->effects->through;
        for (uint32_t way = LOSE; way < WAYS && cut >= MAX(seq, search->first_cut); way++)
            if (way == LOSE ? cut > seq : through[seq] - through[seq - 1] > 1)
                rota_add(rota,
                         (uint32_t)HASH_OF(trace_op(trace, seq)->shape, trace_op(trace, cut)->shape,
                                           way),
                         (uint32_t)seq * WAYS + way);
    }
    search_stage(search, &(Stage){next_op, lose_op, false}, &(LastChances){search, rota},
                 (search->budget - search->budget / 2) / 2 + 1);
}
