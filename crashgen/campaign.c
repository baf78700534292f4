/* One thread chooses and builds states, so their choice does not depend on the number of jobs.
 * Only the checking is spread over threads. */
#include "crashgen/campaign.h"

#include "crashgen/findings.h"
#include "crashgen/progress.h"
#include "crashgen/recipe.h"
#include "util/array.h"
#include "util/interrupt.h"

enum {
    TICK = 100 * 1000,
    TICKS_PER_SAVE = 5,
    QUEUED_PER_JOB = 4,
    MAX_SIZE_BITS = 32
};

struct Campaign {
    Results *results;
    const CampaignOptions *options;
    CampaignRow row;
    GHashTable *known;
    Findings *findings;
    uint64_t spent; /* of the budget */
    bool has_gaps;
};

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
    guint lost_count;
    Seq cut;
    char *recipe;
} Failure;

/* The search of one trace. */
typedef struct {
    Campaign *campaign;
    const Plan *plan;
    Judge *judge;
    Search search;
    int64_t trace_id;
    GThreadPool *workers;
    GAsyncQueue *finished;
    guint in_flight;
    GArray *failures;
    Progress progress;
    int64_t next_tick, last_save, ticks;
    GError *error;
} Pass;

Campaign *campaign_new(Results *results, const CampaignOptions *options)
{
    Campaign *campaign = g_new(Campaign, 1);
    *campaign = (Campaign){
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
    };
    return campaign;
}

void campaign_free(Campaign *campaign)
{
    g_hash_table_unref(campaign->known);
    findings_free(campaign->findings);
    g_free(campaign);
}

const CampaignRow *campaign_row(const Campaign *campaign)
{
    return &campaign->row;
}

static void keep_error(Pass *pass, GError *error)
{
    if (pass->error || interrupt_signal())
        g_clear_error(&error);
    else
        pass->error = error;
}

static void save(Pass *pass)
{
    CampaignRow *row = &pass->campaign->row;
    const int64_t now = g_get_monotonic_time();
    row->seconds += (double)(now - pass->last_save) / G_TIME_SPAN_SECOND;
    row->checker_runs += pass->judge->runs;
    pass->judge->runs = 0;
    pass->last_save = now;
    GError *error = NULL;
    if (!results_save(pass->campaign->results, row, &error) && !pass->error)
        pass->error = g_steal_pointer(&error);
    g_clear_error(&error);
}

static void tick(Pass *pass)
{
    const int64_t now = g_get_monotonic_time();
    if (now < pass->next_tick)
        return;
    pass->next_tick = now + TICK;
    pass->progress.done = pass->campaign->row.states;
    pass->progress.failed = pass->campaign->row.failed;
    progress_show(&pass->progress);
    if (++pass->ticks % TICKS_PER_SAVE == 0)
        save(pass);
}

/* Adds the state as an outcome, or gives the outcome that it is a smaller recipe. */
static void store(Pass *pass, const State *state, Knowledge *knowledge, const Verdict *verdict,
                  uint64_t order)
{
    const Effects *effects = pass->plan->effects;
    CampaignRow *row = &pass->campaign->row;
    const OutcomeRow outcome = {
        .trace = pass->trace_id,
        .cut = state->cut,
        .digest = state->digest,
        .kind = verdict->kind,
        .output = g_strdup(verdict->output),
        .recipe = recipe_write(effects, state->losses),
        .lost = verdict->kind ? losses_ops(effects, state->losses) : NULL,
        .id = &knowledge->outcome,
    };
    if (!knowledge->outcome) {
        row->states++;
        row->failed += verdict->kind != NULL;
        if (verdict->kind && order)
            ARRAY_PUSH(pass->failures, Failure, knowledge, order, outcome.lost->len, state->cut,
                       g_strdup(outcome.recipe));
    }
    knowledge->is_counted = true;
    results_queue_outcome(pass->campaign->results, &outcome);
}

static void work(void *job_pointer, void *pass_pointer)
{
    Job *job = job_pointer;
    const Pass *pass = pass_pointer;
    Checker *checker = pass->judge->checker;
    if (interrupt_signal() || g_get_monotonic_time() > pass->progress.deadline)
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

static Offer offer(void *context, Seq cut, GArray *losses)
{
    Pass *pass = context;
    g_autoptr(State) state = judge_build(pass->judge, cut, losses);
    tick(pass);
    if (pass->error || interrupt_signal() || g_get_monotonic_time() > pass->progress.deadline)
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

static bool changes_promises(void *context, Seq seq)
{
    const Checker *checker = ((Pass *)context)->judge->checker;
    return checker_promises(checker, seq) != checker_promises(checker, seq - 1);
}

static int smallest_first(gconstpointer first, gconstpointer second)
{
    const Failure *a = first, *b = second;
    return COMPARE(a->lost_count, b->lost_count) ?: COMPARE(a->cut, b->cut) ?: COMPARE(a->order, b->order);
}

static bool place_failure(Pass *pass, Draft *draft, const Failure *failure)
{
    Campaign *campaign = pass->campaign;
    g_autoptr(GArray) losses =
        recipe_read(pass->plan->effects, failure->cut, failure->recipe, &pass->error);
    if (!losses)
        return false;
    g_autoptr(State) smallest = NULL;
    Finding *finding = findings_place(campaign->findings, pass->judge, draft, failure->cut, losses,
                                      failure->knowledge->verdict.kind, &smallest, &pass->error);
    if (!finding)
        return false;
    if (smallest) {
        Knowledge *knowledge = judge_recall(pass->judge, smallest->digest);
        store(pass, smallest, knowledge, &knowledge->verdict, 0);
        results_queue_finding(campaign->results,
                              &(FindingRow){finding->cause, finding->kind,
                                            g_strdup(finding->summary), &knowledge->outcome});
    }
    results_queue_membership(campaign->results, failure->knowledge->outcome, finding->cause);
    return true;
}

static void group_failures(Pass *pass)
{
    g_autoptr(Draft) draft = pass->failures->len ? draft_new(pass->plan) : NULL;
    g_array_sort(pass->failures, smallest_first);
    ARRAY_EACH (Failure, failure, pass->failures) {
        if (g_get_monotonic_time() > pass->next_tick) {
            pass->next_tick = g_get_monotonic_time() + TICK;
            progress_say("%s: shrinking, %td of %u failures done", pass->progress.label,
                         failure - (Failure *)(void *)pass->failures->data, pass->failures->len);
        }
        if (!pass->error)
            place_failure(pass, draft, failure);
        g_free(failure->recipe);
    }
}

static bool check_final_state(Pass *pass, const char *path, GError **error)
{
    Campaign *campaign = pass->campaign;
    const Trace *trace = pass->plan->trace;
    g_autoptr(State) state = judge_build(pass->judge, trace->last, ARRAY_NEW(Loss));
    g_auto(Verdict) verdict = {0};
    if (!judge_final_state(pass->judge, &verdict, error))
        return false;
    campaign->row.operations += (uint64_t)trace->last;
    campaign->row.syncs += trace->sync_count;
    if (!results_add_trace(campaign->results, &campaign->row, trace, path, &pass->trace_id, error))
        return false;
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
    campaign->row.exhaustive = false;
    campaign->has_gaps |= !search_run(&pass->search);
    drain_to(pass, 0);
    if (pass->workers)
        g_thread_pool_free(pass->workers, false, true);
    save(pass);
    const bool proves_nothing =
        !pass->error && !interrupt_signal() && !checker_vouch(checker, &pass->error);
    group_failures(pass);
    campaign->row.exhaustive = !campaign->has_gaps;
    save(pass);
    progress_erase();
    if (proves_nothing)
        results_remove_campaign(campaign->results, campaign->row.id, NULL);
    if (pass->error)
        g_propagate_error(error, pass->error);
    return !pass->error;
}

static uint64_t share_of_states(const Campaign *campaign, uint32_t traces_left)
{
    const uint64_t states = campaign->options->states;
    return states == STATES_ALL ? states
                                : (states - campaign->spent + traces_left - 1) / traces_left;
}

static int64_t deadline_of(const Campaign *campaign, int64_t now, uint32_t traces_left)
{
    const GTimeSpan time = campaign->options->time;
    const GTimeSpan used = (GTimeSpan)(campaign->row.seconds * G_TIME_SPAN_SECOND);
    return time ? now + (time - used) / traces_left : INT64_MAX;
}

bool campaign_search(Campaign *campaign, const Trace *trace, const char *path, uint32_t traces_left,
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
    if (options->states == STATES_ALL && !options->time && search_size_bits(plan) > MAX_SIZE_BITS)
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
    Pass pass = {
        .campaign = campaign,
        .plan = plan,
        .judge = &judge,
        .finished = finished,
        .failures = failures,
        .search = {.plan = plan,
                   .budget = share_of_states(campaign, traces_left),
                   .seed = options->seed,
                   .offer = offer,
                   .changes_promises = changes_promises,
                   .context = &pass},
    };
    if (!check_final_state(&pass, path, error))
        return false;
    const int64_t now = pass.last_save = g_get_monotonic_time();
    pass.progress =
        (Progress){.label = options->model->name,
                   .total = options->states,
                   .started = now - (int64_t)(campaign->row.seconds * G_TIME_SPAN_SECOND),
                   .deadline = deadline_of(campaign, now, traces_left)};
    return run_pass(&pass, error);
}
