/* One thread chooses and builds states, so their choice does not depend on the number of jobs.
 * Only the checking is spread over threads. */
#include "crashgen/campaign/exploration.h"

#include "crashgen/model/recipe.h"
#include "crashgen/triage/infer.h"
#include "util/array.h"
#include "util/interrupt.h"

enum { QUEUED_PER_JOB = 4 };

typedef struct {
    State *state;
    CacheEntry *entry;
    uint64_t order;
    Verdict verdict;
    bool is_checked;
    GError *error;
} Job;

static void check_job(const Exploration *exploration, Job *job)
{
    Checker *checker = exploration->evaluator->checker;
    job->is_checked = !interrupt_signal() && g_get_monotonic_time() <= exploration->deadline &&
                      checker->check(checker, job->state, &job->verdict, &job->error);
}

static void work(void *job, void *exploration)
{
    check_job(exploration, job);
    g_async_queue_push(((Exploration *)exploration)->finished, job);
}

static void record_verdict(Exploration *exploration, State *state, CacheEntry *entry,
                           const Verdict *verdict, uint64_t order)
{
    const Plan *plan = exploration->evaluator->plan;
    cache_entry_set(entry, verdict);
    if (verdict->kind && state->patch) {
        g_autoptr(LossSet) set = loss_set_new(plan);
        losses_infer(set, &exploration->evaluator->cursor, state);
    }
    campaign_enter(exploration->campaign, plan->effects, state, entry, verdict->output,
                   exploration->parent);
    if (!verdict->kind && !exploration->goes_deeper)
        return;
    g_autoptr(GArray) ops = losses_ops(plan->effects, state->losses);
    ARRAY_PUSH(verdict->kind ? exploration->failing : exploration->passing, CheckedState, entry,
               order, verdict->kind ? failure_size(ops, state->cut) : 0, state->cut,
               recipe_write(plan->effects, state->losses));
}

static void retire(Exploration *exploration, Job *job)
{
    if (job->is_checked) {
        exploration->evaluator->runs += !job->verdict.is_reused;
        record_verdict(exploration, job->state, job->entry, &job->verdict, job->order);
    } else {
        exploration->campaign->has_gaps = true;
        campaign_fail(exploration->campaign, job->error);
    }
    verdict_clear(&job->verdict);
    state_free(job->state);
}

static void drain_to(Exploration *exploration, guint in_flight)
{
    for (; exploration->in_flight > in_flight;
         campaign_tick(exploration->campaign, exploration->evaluator)) {
        g_autofree Job *job = g_async_queue_timeout_pop(exploration->finished, CAMPAIGN_TICK);
        if (job) {
            exploration->in_flight--;
            retire(exploration, job);
        }
    }
}

/* Every shard makes the same choices, and checks those whose digest is its own. A state that leads
 * deeper is needed by all, and a kernel's states differ from run to run. */
static bool is_ours(const Exploration *exploration, const State *state)
{
    const CampaignOptions *options = exploration->campaign->options;
    return exploration->goes_deeper || state->patch ||
           (uint64_t)state->digest % options->shards == options->shard - 1;
}

/* `known` is the verdict, if there is one already. */
static Offer offer_state(Exploration *exploration, State *offered, const Verdict *known)
{
    Campaign *campaign = exploration->campaign;
    g_autoptr(State) state = offered;
    evaluator_identify(exploration->evaluator, state);
    campaign_tick(campaign, exploration->evaluator);
    if (!known && (campaign_is_over(campaign) || g_get_monotonic_time() > exploration->deadline))
        return OFFER_STOP;
    CacheEntry *entry = evaluator_entry(exploration->evaluator, state->digest);
    if (entry->is_counted)
        return OFFER_SEEN;
    if (!exploration->request.search.budget)
        return OFFER_STOP;
    entry->is_counted = true;
    campaign->spent++;
    if (!is_ours(exploration, state))
        return OFFER_NEW;
    if (known) {
        record_verdict(exploration, state, entry, known, campaign->spent);
        return OFFER_NEW;
    }
    Job job = {.state = g_steal_pointer(&state), .entry = entry, .order = campaign->spent};
    if (exploration->workers) {
        exploration->in_flight++;
        g_thread_pool_push(exploration->workers, g_memdup2(&job, sizeof job), NULL);
        drain_to(exploration, QUEUED_PER_JOB * campaign->options->jobs);
    } else {
        check_job(exploration, &job);
        retire(exploration, &job);
    }
    return OFFER_NEW;
}

static Offer offer_losses(void *context, Seq cut, GArray *losses)
{
    Exploration *exploration = context;
    if (!exploration->baseline || plan_rules_out(exploration->baseline, cut, losses))
        return offer_state(exploration,
                           state_new(exploration->evaluator->plan->effects,
                                     &exploration->evaluator->cursor, cut, losses),
                           NULL);
    g_array_unref(losses);
    return campaign_is_over(exploration->campaign) || g_get_monotonic_time() > exploration->deadline
               ? OFFER_STOP
               : OFFER_SEEN;
}

/* For states that do not come from the search, which counts its own. */
static Offer offer_and_count(Exploration *exploration, State *state, const Verdict *known)
{
    const Offer answer = offer_state(exploration, state, known);
    exploration->request.search.budget -=
        answer == OFFER_NEW && exploration->request.search.budget != STATES_ALL;
    return exploration->request.search.budget ? answer : OFFER_STOP;
}

static Offer offer_real(void *exploration, State *state)
{
    return offer_and_count(exploration, state, NULL);
}

static bool changes_promises(void *context, Seq seq)
{
    const Checker *checker = ((Exploration *)context)->evaluator->checker;
    return checker_promises(checker, seq) != checker_promises(checker, seq - 1);
}

static int smallest_first(gconstpointer first, gconstpointer second)
{
    const CheckedState *a = first, *b = second;
    return COMPARE(a->size, b->size) ?: COMPARE(a->order, b->order);
}

static bool adds_nothing(const Plan *plan, const Plan *baseline)
{
    return baseline && memcmp(plan->durable_at, baseline->durable_at,
                              effects_count(plan->effects) * sizeof(Seq)) == 0;
}

void exploration_run(Exploration *exploration, const Verdict *final)
{
    Evaluator *evaluator = exploration->evaluator;
    const Plan *plan = evaluator->plan;
    exploration->failing = ARRAY_NEW(CheckedState);
    exploration->passing = ARRAY_NEW(CheckedState);
    exploration->finished = g_async_queue_new();
    exploration->request =
        (SourceRequest){.offer_observed = offer_real,
                        .options = exploration->campaign->options->source_options,
                        .shard = exploration->campaign->options->shard};
    exploration->request.search = (Search){.plan = plan,
                                           .budget = exploration->budget,
                                           .seed = exploration->seed,
                                           .offer = offer_losses,
                                           .changes_promises = changes_promises,
                                           .context = exploration};
    if (!evaluator->checker->is_quick)
        exploration->workers = g_thread_pool_new(
            work, exploration, (gint)exploration->campaign->options->jobs, true, NULL);
    offer_and_count(
        exploration,
        state_new(plan->effects, &evaluator->cursor, plan->trace->last, ARRAY_NEW(Loss)), final);
    const Source *source = &exploration->campaign->options->source;
    GError *error = NULL;
    if (!adds_nothing(plan, exploration->baseline))
        exploration->campaign->has_gaps |= !source->run(source, &exploration->request, &error);
    campaign_fail(exploration->campaign, error);
    drain_to(exploration, 0);
    if (exploration->workers)
        g_thread_pool_free(exploration->workers, false, true);
    g_array_sort(exploration->failing, smallest_first);
    g_array_sort(exploration->passing, smallest_first);
}

void exploration_clear(Exploration *exploration)
{
    GArray *lists[] = {exploration->failing, exploration->passing};
    for (size_t i = 0; i < G_N_ELEMENTS(lists) && lists[i]; i++) {
        ARRAY_EACH (CheckedState, checked, lists[i])
            g_free(checked->recipe);
        g_array_unref(lists[i]);
    }
    g_clear_pointer(&exploration->finished, g_async_queue_unref);
}
