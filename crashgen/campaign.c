/* One thread chooses and builds states, so their choice does not depend on the number of jobs.
 * Only the checking is spread over threads. */
#include "crashgen/campaign.h"

#include "crashgen/findings.h"
#include "crashgen/kernel/infer.h"
#include "crashgen/kernel/search.h"
#include "crashgen/progress.h"
#include "crashgen/recipe.h"
#include "util/array.h"
#include "util/interrupt.h"

enum {
    TICK = 100 * 1000,
    SAVE_INTERVAL = 5 * TICK,
    QUEUED_PER_JOB = 4,
    MAX_SIZE_BITS = 32
};
enum {
    KERNEL_PATIENCE = 12,
    MIN_IMAGES = 12,
    MAX_IMAGES = 400
};

typedef struct {
    Results *results;
    const CampaignOptions *options;
    CampaignRow row;
    GHashTable *known;
    Findings *findings;
    uint64_t spent; /* of the budget */
    bool has_gaps, proves_nothing;
    Progress progress;
    int64_t next_tick, next_save;
} Campaign;

typedef struct {
    State *state;
    Knowledge *knowledge;
    uint64_t order;
    Verdict verdict;
    GError *error;
} Job;

/* A failing state is kept as its recipe until the search is over. */
typedef struct {
    Knowledge *knowledge;
    uint64_t order;
    uint64_t size;
    Seq cut;
    char *recipe;
} Failure;

/* The search of one trace. */
typedef struct {
    Campaign *campaign;
    const Plan *plan;
    Judge *judge;
    Search search;
    GThreadPool *workers;
    GAsyncQueue *finished;
    guint in_flight;
    GArray *failures;
    int64_t deadline;
    GError *error;
} Pass;

static void keep_error(Pass *pass, GError *error)
{
    if (pass->error || interrupt_signal())
        g_clear_error(&error);
    else
        pass->error = error;
}

static bool save(Campaign *campaign, GError **error)
{
    const int64_t now = g_get_monotonic_time();
    campaign->row.seconds = (double)(now - campaign->progress.started) / G_TIME_SPAN_SECOND;
    campaign->next_save = now + SAVE_INTERVAL;
    return results_save(campaign->results, &campaign->row, error);
}

static void tick(Pass *pass)
{
    Campaign *campaign = pass->campaign;
    const int64_t now = g_get_monotonic_time();
    campaign->row.checker_runs += pass->judge->runs;
    pass->judge->runs = 0;
    if (now < campaign->next_tick)
        return;
    campaign->next_tick = now + TICK;
    campaign->progress.done = campaign->row.states;
    campaign->progress.failed = campaign->row.failed;
    progress_show(&campaign->progress);
    if (now >= campaign->next_save && !pass->error)
        save(campaign, &pass->error);
}

/* Adds the state as an outcome, or gives the outcome that it is a smaller recipe. */
static void store(Pass *pass, const State *state, Knowledge *knowledge, const Verdict *verdict,
                  uint64_t order)
{
    const Effects *effects = pass->plan->effects;
    CampaignRow *row = &pass->campaign->row;
    const OutcomeRow outcome = {
        .trace = pass->plan->trace,
        .cut = state->cut,
        .digest = state->digest,
        .kind = verdict->kind,
        .output = g_strdup(verdict->output),
        .recipe = recipe_write(effects, state->losses),
        .patch = state->patch ? g_bytes_ref(state->patch) : NULL,
        .lost = verdict->kind ? losses_ops(effects, state->losses) : NULL,
        .id = &knowledge->outcome,
    };
    if (!knowledge->is_stored) {
        row->states++;
        row->failed += verdict->kind != NULL;
        if (verdict->kind && order)
            ARRAY_PUSH(pass->failures, Failure, knowledge, order,
                       failure_size(outcome.lost, state->cut), state->cut,
                       g_strdup(outcome.recipe));
    }
    knowledge->is_counted = knowledge->is_stored = true;
    results_queue_outcome(pass->campaign->results, &outcome);
}

static void work(void *job_pointer, void *pass_pointer)
{
    Job *job = job_pointer;
    const Pass *pass = pass_pointer;
    Checker *checker = pass->judge->checker;
    if (interrupt_signal() || g_get_monotonic_time() > pass->deadline)
        job->knowledge = NULL; /* it waited too long */
    else
        checker->judge(checker, job->state, &job->verdict, &job->error);
    g_async_queue_push(pass->finished, job);
}

static void retire(Pass *pass, Job *job)
{
    if (job->error || !job->knowledge) {
        pass->campaign->has_gaps = true;
        keep_error(pass, job->error);
    } else {
        pass->judge->runs += !job->verdict.is_reused;
        knowledge_learn(job->knowledge, &job->verdict);
        if (job->verdict.kind && job->state->patch) {
            g_autoptr(Draft) draft = draft_new(pass->plan);
            losses_infer(draft, &pass->judge->cursor, job->state);
        }
        store(pass, job->state, job->knowledge, &job->verdict, job->order);
    }
    verdict_clear(&job->verdict);
    state_free(job->state);
    g_free(job);
}

static void drain_to(Pass *pass, guint in_flight)
{
    for (; pass->in_flight > in_flight; tick(pass)) {
        Job *job = g_async_queue_timeout_pop(pass->finished, TICK);
        if (job) {
            pass->in_flight--;
            retire(pass, job);
        }
    }
}

static Offer offer_state(Pass *pass, State *offered)
{
    g_autoptr(State) state = offered;
    judge_identify(pass->judge, state);
    tick(pass);
    if (pass->error || interrupt_signal() || g_get_monotonic_time() > pass->deadline)
        return OFFER_STOP;
    Knowledge *knowledge = judge_recall(pass->judge, state->digest);
    if (knowledge->is_counted)
        return OFFER_SEEN;
    if (!pass->search.budget)
        return OFFER_STOP;
    knowledge->is_counted = true;
    Job *job = g_new(Job, 1);
    *job = (Job){
        .state = g_steal_pointer(&state), .knowledge = knowledge, .order = ++pass->campaign->spent};
    pass->in_flight++;
    if (pass->workers)
        g_thread_pool_push(pass->workers, job, NULL);
    else
        work(job, pass);
    drain_to(pass, pass->workers ? QUEUED_PER_JOB * pass->campaign->options->jobs : 0);
    return OFFER_NEW;
}

static Offer offer(void *context, Seq cut, GArray *losses)
{
    Pass *pass = context;
    return offer_state(pass, state_new(pass->plan->effects, &pass->judge->cursor, cut, losses));
}

static Offer offer_real(void *context, State *state)
{
    Pass *pass = context;
    const Offer answer = offer_state(pass, state);
    pass->search.budget -= answer == OFFER_NEW && pass->search.budget != STATES_ALL;
    return pass->search.budget ? answer : OFFER_STOP;
}

/* A kernel's states cannot be listed, so this is never exhaustive. */
static bool search_kernel(Pass *pass)
{
    const CampaignOptions *options = pass->campaign->options;
    KernelSearch search = {
        .effects = pass->plan->effects,
        .seed = pass->search.seed,
        .volume = {options->model->kernel, options->mkfs_options, options->mount_options},
        .patience = KERNEL_PATIENCE,
        .offer = offer_real,
        .context = pass,
        .images_per_replay =
            (unsigned)CLAMP(pass->plan->trace->sync_count * 2, MIN_IMAGES, MAX_IMAGES),
    };
    GError *error = NULL;
    if (pass->search.budget && !kernel_search_run(&search, &error))
        keep_error(pass, error);
    if (search.unmountable && !pass->error)
        error_set(&pass->error, 0,
                  "the kernel could not mount %u of %u crash images, so those went unchecked",
                  search.unmountable, search.images);
    return false;
}

static bool changes_promises(void *context, Seq seq)
{
    const Checker *checker = ((Pass *)context)->judge->checker;
    return checker_promises(checker, seq) != checker_promises(checker, seq - 1);
}

static int smallest_first(gconstpointer first, gconstpointer second)
{
    const Failure *a = first, *b = second;
    return COMPARE(a->size, b->size) ?: COMPARE(a->cut, b->cut) ?: COMPARE(a->order, b->order);
}

static bool place_failure(Pass *pass, Draft *draft, const Failure *failure)
{
    Campaign *campaign = pass->campaign;
    g_autoptr(GArray) losses =
        recipe_read(pass->plan->effects, failure->cut, failure->recipe, &pass->error);
    if (!losses)
        return false;
    g_autoptr(State) smallest = NULL;
    const char *kind = failure->knowledge->verdict.kind;
    const bool is_real = pass->plan->model->kernel;
    Finding *finding = is_real
                           ? findings_place_real(campaign->findings, pass->judge, draft,
                                                 failure->cut, losses, kind, &smallest)
                           : findings_place(campaign->findings, pass->judge, draft, failure->cut,
                                            losses, kind, &smallest, &pass->error);
    if (!finding)
        return false;
    if (smallest) {
        Knowledge *knowledge =
            is_real ? failure->knowledge : judge_recall(pass->judge, smallest->digest);
        if (!is_real)
            store(pass, smallest, knowledge, &knowledge->verdict, 0);
        results_queue_finding(
            campaign->results,
            &(FindingRow){finding->cause, kind, g_strdup(finding->summary), &knowledge->outcome});
    }
    results_queue_membership(campaign->results, &failure->knowledge->outcome, finding->cause);
    return true;
}

static void group_failures(Pass *pass)
{
    g_autoptr(Draft) draft = pass->failures->len ? draft_new(pass->plan) : NULL;
    g_array_sort(pass->failures, smallest_first);
    pass->campaign->progress.is_shrinking = true;
    ARRAY_EACH (Failure, failure, pass->failures) {
        if (!pass->error)
            place_failure(pass, draft, failure);
        g_free(failure->recipe);
        tick(pass);
    }
    pass->campaign->progress.is_shrinking = false;
}

static bool check_final_state(Pass *pass, GError **error)
{
    Campaign *campaign = pass->campaign;
    const Trace *trace = pass->plan->trace;
    g_autoptr(State) state = judge_build(pass->judge, trace->last, ARRAY_NEW(Loss));
    g_auto(Verdict) verdict = {0};
    if (!judge_final_state(pass->judge, &verdict, error))
        return false;
    campaign->row.operations += (uint64_t)trace->last;
    campaign->row.syncs += trace->sync_count;
    results_queue_trace(campaign->results, trace);
    Knowledge *knowledge = judge_recall(pass->judge, state->digest);
    if (!knowledge->is_counted && pass->search.budget) {
        campaign->spent++;
        pass->search.budget -= pass->search.budget != STATES_ALL;
        knowledge_learn(knowledge, &verdict);
        store(pass, state, knowledge, &verdict, 0);
    }
    return true;
}

static bool run_pass(Pass *pass, GError **error)
{
    Campaign *campaign = pass->campaign;
    Checker *checker = pass->judge->checker;
    if (!checker->is_quick)
        pass->workers = g_thread_pool_new(work, pass, (gint)campaign->options->jobs, false, NULL);
    campaign->has_gaps |=
        !(pass->plan->model->kernel ? search_kernel(pass) : search_run(&pass->search));
    drain_to(pass, 0);
    if (pass->workers)
        g_thread_pool_free(pass->workers, false, true);
    campaign->proves_nothing =
        !pass->error && !interrupt_signal() && !checker_vouch(checker, &pass->error);
    if (pass->failures->len && !checker->is_quick && !pass->error) /* shrinking may take long */
        save(campaign, &pass->error);
    group_failures(pass);
    tick(pass);
    if (pass->error)
        g_propagate_error(error, pass->error);
    return !pass->error;
}

/* Spends the share of the budget that is due with `traces_left` to go, this one included. */
static bool search_trace(Campaign *campaign, const Trace *trace, uint32_t traces_left,
                         GError **error)
{
    const CampaignOptions *options = campaign->options;
    g_autoptr(Effects) effects = effects_new(trace, options->sector, error);
    if (!effects)
        return false;
    if (!effects_count(effects))
        return fail(error,
                    "nothing was recorded: the workload changed no file in %s, so a campaign "
                    "would prove nothing",
                    trace->directory);
    g_autoptr(Plan) plan = plan_new(effects, options->model);
    if (options->states == STATES_ALL && !options->time && !options->model->kernel &&
        search_size_bits(plan) > MAX_SIZE_BITS)
        return fail(error,
                    "--states all: under %s this trace has more than 2^%d states; give a "
                    "number, or --time",
                    options->model->name, MAX_SIZE_BITS);
    g_autoptr(Checker) checker = options->make_checker(&options->checker, plan, error);
    if (!checker)
        return false;
    g_auto(Judge) judge = judge_new(plan, checker, campaign->known);
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    g_autoptr(GArray) failures = ARRAY_NEW(Failure);
    const int64_t now = g_get_monotonic_time();
    const uint64_t share = (options->states - campaign->spent + traces_left - 1) / traces_left;
    Pass pass = {
        .campaign = campaign,
        .plan = plan,
        .judge = &judge,
        .finished = finished,
        .failures = failures,
        .search = {.plan = plan,
                   .budget = options->states == STATES_ALL ? STATES_ALL : share,
                   .seed = options->seed + traces_left - 1,
                   .offer = offer,
                   .changes_promises = changes_promises,
                   .context = &pass},
        .deadline = now + (campaign->progress.deadline - now) / traces_left,
    };
    return check_final_state(&pass, error) && run_pass(&pass, error);
}

bool campaign_run(Results *results, const CampaignOptions *options, const GPtrArray *traces,
                  CampaignRow *row, GError **error)
{
    const int64_t now = g_get_monotonic_time();
    g_autofree char *label = g_strjoin(" ", options->model->name, options->policy, NULL);
    Campaign campaign = {
        .results = results,
        .options = options,
        .row = {.workload = options->workload,
                .policy = options->policy,
                .model = options->model->name,
                .seed = options->seed,
                .sector = options->sector,
                .checker = options->checker.type,
                .argument = options->checker.argument,
                .directory = options->checker.directory,
                .timeout = options->checker.timeout},
        .known = knowledge_table_new(),
        .findings = findings_new(),
        .progress = {.label = label,
                     .total = options->states,
                     .started = now,
                     .deadline = options->time ? now + options->time : INT64_MAX},
        .next_save = now + SAVE_INTERVAL,
    };
    bool ok = true;
    guint done = 0;
    for (; ok && done < traces->len && !interrupt_signal(); done++)
        ok = search_trace(&campaign, traces->pdata[done], traces->len - done, error);
    campaign.row.exhaustive = ok && done == traces->len && !campaign.has_gaps;
    if (campaign.proves_nothing || !campaign.row.operations)
        results_abandon(results, &campaign.row);
    else
        ok = save(&campaign, ok ? error : NULL) && ok;
    progress_erase();
    *row = campaign.row;
    g_hash_table_unref(campaign.known);
    findings_free(campaign.findings);
    return ok;
}
