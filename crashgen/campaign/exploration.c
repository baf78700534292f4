/* One thread chooses and builds states, so their choice does not depend on the number of jobs.
 * Only the checking is spread over threads. */
#include "crashgen/campaign/exploration.h"

#include "crashgen/kernel/infer.h"
#include "crashgen/kernel/search.h"
#include "crashgen/model/recipe.h"
#include "util/array.h"
#include "util/interrupt.h"

enum { QUEUED_PER_JOB = 4, KERNEL_PATIENCE = 12, MIN_IMAGES = 12, MAX_IMAGES = 400 };

typedef struct {
    State *state;
    Knowledge *knowledge;
    uint64_t order;
    Verdict verdict;
    bool is_judged;
    GError *error;
} Job;

static void judge_job(const Pass *pass, Job *job)
{
    Checker *checker = pass->judge->checker;
    job->is_judged = !interrupt_signal() && g_get_monotonic_time() <= pass->deadline &&
                     checker->judge(checker, job->state, &job->verdict, &job->error);
}

static void work(void *job, void *pass)
{
    judge_job(pass, job);
    g_async_queue_push(((Pass *)pass)->finished, job);
}

static void record_verdict(Pass *pass, State *state, Knowledge *knowledge, const Verdict *verdict,
                           uint64_t order)
{
    const Plan *plan = pass->judge->plan;
    knowledge_learn(knowledge, verdict);
    if (verdict->kind && state->patch) {
        g_autoptr(Draft) draft = draft_new(plan);
        losses_infer(draft, &pass->judge->cursor, state);
    }
    ledger_enter(pass->ledger, plan->effects, state, knowledge, verdict->output, pass->parent);
    if (!verdict->kind && !pass->goes_deeper)
        return;
    g_autoptr(GArray) ops = losses_ops(plan->effects, state->losses);
    ARRAY_PUSH(verdict->kind ? pass->failing : pass->passing, Note, knowledge, order,
               verdict->kind ? failure_size(ops, state->cut) : 0, state->cut,
               recipe_write(plan->effects, state->losses));
}

static void retire(Pass *pass, Job *job)
{
    if (job->is_judged) {
        pass->judge->runs += !job->verdict.is_reused;
        record_verdict(pass, job->state, job->knowledge, &job->verdict, job->order);
    } else {
        pass->ledger->has_gaps = true;
        ledger_fail(pass->ledger, job->error);
    }
    verdict_clear(&job->verdict);
    state_free(job->state);
}

static void drain_to(Pass *pass, guint in_flight)
{
    for (; pass->in_flight > in_flight; ledger_tick(pass->ledger, pass->judge)) {
        g_autofree Job *job = g_async_queue_timeout_pop(pass->finished, LEDGER_TICK);
        if (job) {
            pass->in_flight--;
            retire(pass, job);
        }
    }
}

/* Every shard makes the same choices, and checks those whose digest is its own. A state that leads
 * deeper is needed by all, and a kernel's states differ from run to run. */
static bool is_ours(const Pass *pass, const State *state)
{
    const CampaignOptions *options = pass->ledger->options;
    return pass->goes_deeper || state->patch ||
           (uint64_t)state->digest % options->shards == options->shard - 1;
}

/* `known` is the verdict, if there is one already. */
static Offer offer_state(Pass *pass, State *offered, const Verdict *known)
{
    Ledger *ledger = pass->ledger;
    g_autoptr(State) state = offered;
    judge_identify(pass->judge, state);
    ledger_tick(ledger, pass->judge);
    if (!known && (ledger_is_over(ledger) || g_get_monotonic_time() > pass->deadline))
        return OFFER_STOP;
    Knowledge *knowledge = judge_recall(pass->judge, state->digest);
    if (knowledge->is_counted)
        return OFFER_SEEN;
    if (!pass->search.budget)
        return OFFER_STOP;
    knowledge->is_counted = true;
    ledger->spent++;
    if (!is_ours(pass, state))
        return OFFER_NEW;
    if (known) {
        record_verdict(pass, state, knowledge, known, ledger->spent);
        return OFFER_NEW;
    }
    Job job = {.state = g_steal_pointer(&state), .knowledge = knowledge, .order = ledger->spent};
    if (pass->workers) {
        pass->in_flight++;
        g_thread_pool_push(pass->workers, g_memdup2(&job, sizeof job), NULL);
        drain_to(pass, QUEUED_PER_JOB * ledger->options->jobs);
    } else {
        judge_job(pass, &job);
        retire(pass, &job);
    }
    return OFFER_NEW;
}

static Offer offer_losses(void *context, Seq cut, GArray *losses)
{
    Pass *pass = context;
    if (!pass->baseline || plan_rules_out(pass->baseline, cut, losses))
        return offer_state(
            pass, state_new(pass->judge->plan->effects, &pass->judge->cursor, cut, losses), NULL);
    g_array_unref(losses);
    return ledger_is_over(pass->ledger) || g_get_monotonic_time() > pass->deadline ? OFFER_STOP
                                                                                   : OFFER_SEEN;
}

/* For states that do not come from the search, which counts its own. */
static Offer offer_and_count(Pass *pass, State *state, const Verdict *known)
{
    const Offer answer = offer_state(pass, state, known);
    pass->search.budget -= answer == OFFER_NEW && pass->search.budget != STATES_ALL;
    return pass->search.budget ? answer : OFFER_STOP;
}

static Offer offer_real(void *pass, State *state)
{
    return offer_and_count(pass, state, NULL);
}

static void finish_jobs(void *pass)
{
    drain_to(pass, 0);
}

static void search_kernel(Pass *pass)
{
    const CampaignOptions *options = pass->ledger->options;
    const Plan *plan = pass->judge->plan;
    KernelSearch search = {
        .effects = plan->effects,
        .seed = (uint64_t)HASH_OF(pass->seed, options->shard),
        .volume = {options->model->kernel, options->mkfs_options, options->mount_options},
        .patience = KERNEL_PATIENCE,
        .offer = offer_real,
        .pause = finish_jobs,
        .context = pass,
        .images_per_replay = (unsigned)CLAMP(plan->trace->sync_count * 2, MIN_IMAGES, MAX_IMAGES),
    };
    GError *error = NULL;
    if (pass->search.budget && kernel_search_run(&search, &error) && search.unmountable)
        error_set(&error, 0,
                  "the kernel could not mount %u of %u crash images, so those went unchecked",
                  search.unmountable, search.images);
    ledger_fail(pass->ledger, error);
    pass->ledger->has_gaps = true; /* a kernel's states cannot be listed */
}

static bool changes_promises(void *context, Seq seq)
{
    const Checker *checker = ((Pass *)context)->judge->checker;
    return checker_promises(checker, seq) != checker_promises(checker, seq - 1);
}

static int smallest_first(gconstpointer first, gconstpointer second)
{
    const Note *a = first, *b = second;
    return COMPARE(a->size, b->size) ?: COMPARE(a->order, b->order);
}

static bool adds_nothing(const Plan *plan, const Plan *baseline)
{
    return baseline && memcmp(plan->durable_at, baseline->durable_at,
                              effects_count(plan->effects) * sizeof(Seq)) == 0;
}

void pass_run(Pass *pass, const Verdict *final)
{
    Judge *judge = pass->judge;
    const Plan *plan = judge->plan;
    pass->failing = ARRAY_NEW(Note);
    pass->passing = ARRAY_NEW(Note);
    pass->finished = g_async_queue_new();
    pass->search = (Search){.plan = plan,
                            .budget = pass->budget,
                            .seed = pass->seed,
                            .offer = offer_losses,
                            .changes_promises = changes_promises,
                            .context = pass};
    if (!judge->checker->is_quick)
        pass->workers =
            g_thread_pool_new(work, pass, (gint)pass->ledger->options->jobs, true, NULL);
    offer_and_count(
        pass, state_new(plan->effects, &judge->cursor, plan->trace->last, ARRAY_NEW(Loss)), final);
    if (plan->model->kernel)
        search_kernel(pass);
    else if (!adds_nothing(plan, pass->baseline))
        pass->ledger->has_gaps |= !search_run(&pass->search);
    drain_to(pass, 0);
    if (pass->workers)
        g_thread_pool_free(pass->workers, false, true);
    g_array_sort(pass->failing, smallest_first);
    g_array_sort(pass->passing, smallest_first);
}

void pass_clear(Pass *pass)
{
    GArray *lists[] = {pass->failing, pass->passing};
    for (size_t i = 0; i < G_N_ELEMENTS(lists) && lists[i]; i++) {
        ARRAY_EACH (Note, note, lists[i])
            g_free(note->recipe);
        g_array_unref(lists[i]);
    }
    g_clear_pointer(&pass->finished, g_async_queue_unref);
}
