#include "crashgen/kernel/confirm.h"

#include "crashgen/triage/infer.h"
#include "util/interrupt.h"

enum {
    CUTS_AFTER = 8,
    MAX_CUTS_BEFORE = 64,
    PATIENCE = 16,
    MAX_REPLAYS = 40,
    IMAGES_PER_REPLAY = 16
};

typedef struct {
    Evaluator *evaluator;
    Confirmation *confirmation;
    GError *error;
} Inquiry;

static Offer check_real_state(void *context, State *offered)
{
    Inquiry *inquiry = context;
    Confirmation *confirmation = inquiry->confirmation;
    g_autoptr(State) state = offered;
    evaluator_identify(inquiry->evaluator, state);
    if (evaluator_entry(inquiry->evaluator, state->digest)->has_verdict)
        return OFFER_SEEN;
    const CacheEntry *known = evaluator_check(inquiry->evaluator, state, &inquiry->error);
    if (!known)
        return OFFER_STOP;
    confirmation->states++;
    if (!known->verdict.kind)
        return OFFER_NEW;
    g_autoptr(LossSet) set = loss_set_new(inquiry->evaluator->plan);
    losses_infer(set, &inquiry->evaluator->cursor, state);
    confirmation->verdict = (Verdict){known->verdict.kind, g_strdup(known->verdict.output), false};
    confirmation->failing = g_steal_pointer(&state);
    return OFFER_STOP;
}

bool confirm_on_kernel(Evaluator *evaluator, const State *failure, const VolumeOptions *volume,
                       Confirmation *confirmation, GError **error)
{
    const Effects *effects = evaluator->plan->effects;
    const Seq first_lost =
        failure->losses->len
            ? effect_at(effects, g_array_index(failure->losses, Loss, 0).effect)->seq
            : failure->cut;
    Inquiry inquiry = {evaluator, confirmation, NULL};
    confirmation->tried = (KernelSearch){
        .effects = effects,
        .volume = *volume,
        .seed = 1,
        .first_cut = MAX(first_lost, failure->cut - MAX_CUTS_BEFORE),
        .last_cut = MIN(failure->cut + CUTS_AFTER, effects->trace->last),
        .suspect = first_lost,
        .patience = PATIENCE,
        .max_replays = MAX_REPLAYS,
        .images_per_replay = IMAGES_PER_REPLAY,
        .offer = check_real_state,
        .context = &inquiry,
    };
    if (!kernel_search_run(&confirmation->tried, error))
        return false;
    if (inquiry.error)
        g_propagate_error(error, inquiry.error);
    return !inquiry.error && (!interrupt_signal() || fail(error, "interrupted"));
}

void confirmation_clear(Confirmation *confirmation)
{
    g_clear_pointer(&confirmation->failing, state_free);
    verdict_clear(&confirmation->verdict);
}
