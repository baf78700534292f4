#include "crashgen/kernel/confirm.h"

#include "crashgen/sampling/sampling.h"
#include "crashgen/triage/infer.h"
#include "crashgen/triage/shrink.h"
#include "util/interrupt.h"

enum {
    CUTS_AFTER = 8,
    MAX_CUTS_BEFORE = 64,
    PATIENCE = 16,
    MAX_REPLAYS = 40,
    IMAGES_PER_REPLAY = 16
};

/* States that are only like the failure get this many runs, and more while there is time. */
enum { LEAST_RUNS = 4, CHECKING_TIME = 5 * G_TIME_SPAN_SECOND };

typedef struct {
    Evaluator *evaluator;
    const State *failure;
    const char *symptom;
    GHashTable *damaged; /* the failure's paths */
    GHashTable *seen;    /* digests */
    GTimeSpan checking_time;
    Confirmation *confirmation;
    GError *error;
} Inquiry;

static bool is_damaged_alike(const Inquiry *inquiry, const State *state)
{
    g_autoptr(GHashTable) damaged = damaged_paths(state);
    if (!g_hash_table_size(inquiry->damaged))
        return !g_hash_table_size(damaged) && state->cut == inquiry->failure->cut;
    GHashTableIter each;
    gpointer path;
    for (g_hash_table_iter_init(&each, damaged); g_hash_table_iter_next(&each, &path, NULL);)
        if (g_hash_table_contains(inquiry->damaged, path))
            return true;
    return false;
}

static bool is_worth_checking(const Inquiry *inquiry, const State *state)
{
    const bool has_time =
        inquiry->confirmation->checked < LEAST_RUNS || inquiry->checking_time < CHECKING_TIME;
    return state->digest == inquiry->failure->digest ||
           (has_time && is_damaged_alike(inquiry, state));
}

/* Only a state that was worth checking counts as news, and keeps the replays going. */
static Offer check_real_state(void *context, State *offered)
{
    Inquiry *inquiry = context;
    Confirmation *confirmation = inquiry->confirmation;
    g_autoptr(State) state = offered;
    evaluator_identify(inquiry->evaluator, state);
    if (!g_hash_table_add(inquiry->seen, hash_key(state->digest)))
        return OFFER_SEEN;
    confirmation->states++;
    if (!is_worth_checking(inquiry, state))
        return OFFER_SEEN;
    const int64_t start = g_get_monotonic_time();
    g_auto(Verdict) verdict = {0};
    if (!evaluator_check_for(inquiry->evaluator, state,
                             state->digest == inquiry->failure->digest ? inquiry->symptom : NULL,
                             &verdict, &inquiry->error))
        return OFFER_STOP;
    inquiry->checking_time += g_get_monotonic_time() - start;
    confirmation->checked++;
    if (verdict.symptom != inquiry->symptom)
        return OFFER_NEW;
    confirmation->verdict = verdict_copy(&verdict);
    confirmation->failing = g_steal_pointer(&state);
    return OFFER_STOP;
}

bool confirm_on_kernel(Evaluator *evaluator, const State *failure, const char *symptom,
                       const VolumeOptions *volume, Confirmation *confirmation, GError **error)
{
    const Effects *effects = evaluator->plan->effects;
    const Seq first_lost = state_first_lost(effects, failure);
    const Seq earliest = MAX(first_lost, failure->cut - MAX_CUTS_BEFORE),
              ack = last_ack(effects->trace, failure->cut);
    g_autoptr(GHashTable) damaged = damaged_paths(failure);
    g_autoptr(GHashTable) seen = hash_table_new(NULL);
    Inquiry inquiry = {.evaluator = evaluator,
                       .failure = failure,
                       .symptom = symptom,
                       .damaged = damaged,
                       .seen = seen,
                       .confirmation = confirmation};
    confirmation->tried = (KernelSearch){
        .effects = effects,
        .volume = *volume,
        .seed = 1,
        .first_cut = MAX(earliest, ack),
        .last_cut = MIN(failure->cut + CUTS_AFTER, effects->trace->last),
        .background_from = earliest,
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
