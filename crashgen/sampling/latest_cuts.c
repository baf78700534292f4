/* A stage: lose or tear one operation at the last cut where it can be lost. All that may
 * overtake it has done so by then, and all that was promised meanwhile is in force. */
#include "crashgen/sampling/stages.h"

enum { LOSE, TEAR, WAYS };

typedef struct {
    Search *search;
    FairQueue *queue;
} LatestCuts;

static Seq latest_cut_of(const Search *search, Seq seq)
{
    const Plan *plan = search->plan;
    const EffectRun own = effects_of_op(plan->effects, seq);
    return own.count ? MIN(plan->durable_at[own.first] - 1, search->last_cut) : 0;
}

static bool next_op(void *stage, Candidate *candidate)
{
    const LatestCuts *cuts = stage;
    uint32_t item;
    if (!fair_queue_take(cuts->queue, &item))
        return false;
    *candidate = (Candidate){.cut = latest_cut_of(cuts->search, (Seq)(item / WAYS)),
                             .index = item / WAYS,
                             .kept = (Seq)(item / WAYS) - 1,
                             .is_single = true,
                             .attempt = item % WAYS};
    return true;
}

static GArray *lose_op(void *stage, const Candidate *candidate)
{
    Search *search = ((LatestCuts *)stage)->search;
    if (candidate->attempt == TEAR)
        search_tear(search, (Seq)candidate->index);
    else
        loss_set_lose_op(search->set, (Seq)candidate->index);
    return loss_set_keep_rest(search->set);
}

void search_latest_cuts(Search *search, uint64_t quota)
{
    const Trace *trace = search->plan->trace;
    g_autoptr(FairQueue) queue = fair_queue_new(search->random);
    for (Seq seq = 1; seq <= search->last_cut; seq++) {
        const Seq cut = latest_cut_of(search, seq);

        for (uint32_t way = LOSE; way < WAYS && cut >= MAX(seq, search->first_cut); way++)
            if (way == LOSE ? cut > seq : effects_of_op(search->plan->effects, seq).count > 1)
                fair_queue_add(queue,
                               (uint32_t)HASH_OF(trace_op(trace, seq)->shape,
                                                 trace_op(trace, cut)->shape, way),
                               (uint32_t)seq * WAYS + way);
    }
    search_stage(search, &(Stage){.next = next_op, .realize = lose_op},
                 &(LatestCuts){.search = search, .queue = queue}, quota);
}
