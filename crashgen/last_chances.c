/* The second stage: lose one operation at the last cut where it can be lost. All that may overtake
 * it has done so by then, and all that was promised meanwhile is in force. */
#include "crashgen/stages.h"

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
    uint32_t seq;
    if (!rota_take(chances->rota, &seq))
        return false;
    *candidate = (Candidate){last_chance_of(chances->search, (Seq)seq), seq, 0};
    return true;
}

static GArray *lose_op(void *stage, const Candidate *candidate)
{
    Draft *draft = ((LastChances *)stage)->search->draft;
    draft_lose_op(draft, (Seq)candidate->index);
    return draft_keep_rest(draft);
}

void search_last_chances(Search *search)
{
    const Trace *trace = search->plan->trace;
    g_autoptr(Rota) rota = rota_new(search->random);
    for (Seq seq = 1; seq <= search->last_cut; seq++) {
        const Seq cut = last_chance_of(search, seq);
        if (cut > seq && cut >= search->first_cut)
            rota_add(rota,
                     (uint32_t)HASH_OF(trace_op(trace, seq)->shape, trace_op(trace, cut)->shape),
                     (uint32_t)seq);
    }
    search_stage(search, &(Stage){next_op, lose_op, false}, &(LastChances){search, rota},
                 (search->budget - search->budget / 2) / 2 + 1);
}
