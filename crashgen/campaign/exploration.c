/* One thread chooses and builds states, so their choice does not depend on the number of jobs.
 * Only the checking is spread over threads.
 *
 * The budget counts digests, which leave times out. A *variant* has a known digest with other
 * times, and a checker such as make may tell them apart. So a search is exhaustive only after a
 * second sweep has checked the variants too. A sample takes in a few: the intact tree just after a
 * time was set, and the states with lost times that the search picks. */
#include "crashgen/campaign/exploration.h"

#include "crashgen/campaign/repeat.h"
#include "crashgen/model/recipe.h"
#include "crashgen/triage/infer.h"
#include "util/array.h"
#include "util/interrupt.h"

enum {
    /* The first failure of this many symptoms is repeated at once, so that little is lost if the
     * campaign has to start again. */
    EARLY_REPEATS = 3,
    STATES_PER_SAMPLED_VARIANT = 8,
    PARTS_OF_TIME = 4, /* of which one is left for shrinking, once a state has failed */
};

State *checked_state_build(const CheckedState *checked, const Effects *effects, Cursor *cursor)
{
    GArray *losses = recipe_read(effects, checked->cut, checked->recipe, NULL);
    g_assert(losses);
    State *state = state_new(effects, cursor, checked->cut, losses);
    const bool is_whole = !checked->patch || state_patch(state, checked->patch, NULL);
    g_assert(is_whole);
    state->digest = checked->digest;
    state->key = checked->key;
    return state;
}

static void checked_state_clear(void *pointer)
{
    CheckedState *checked = pointer;
    g_free(checked->recipe);
    g_clear_pointer(&checked->patch, g_bytes_unref);
}

static bool is_out_of_time(const Exploration *self)
{
    const int64_t for_shrinking =
        self->has_failure ? (self->deadline - self->started) / PARTS_OF_TIME : 0;
    return g_get_monotonic_time() > self->deadline - for_shrinking;
}

static bool may_start_job(void *self)
{
    return !interrupt_signal() && !is_out_of_time(self);
}

static void record_verdict(Exploration *self, Job *job)
{
    State *state = job->state;
    Verdict *verdict = &job->verdict;
    Campaign *campaign = self->campaign;
    const Plan *plan = self->evaluator->plan;
    const CacheEntry *entry = evaluator_learn(self->evaluator, state, verdict);
    if (!job->is_resumed && campaign_has_outcome(campaign, state, verdict->symptom))
        return;
    if (verdict->kind)
        self->has_failure = true;
    if (verdict->kind && state->patch) {
        g_autoptr(LossSet) set = loss_set_new(plan);
        losses_infer(set, &self->evaluator->cursor, state);
    }
    const OutcomeNumber outcome =
        campaign_enter(campaign, plan->effects, state, verdict, self->parent);
    if (!verdict->kind && !self->goes_deeper)
        return;
    if (verdict->kind && campaign_meet_symptom(campaign, verdict->symptom) &&
        g_hash_table_size(campaign->symptoms) <= EARLY_REPEATS && !verdict->course.has_hung)
        g_array_append_val(self->to_repeat, self->failing->len);
    g_autoptr(GArray) ops = losses_ops(plan->effects, state->losses);
    ARRAY_PUSH(verdict->kind ? self->failing : self->passing, CheckedState, .outcome = outcome,
               .entry = entry, .order = job->order,
               .size = verdict->kind ? failure_size(ops, state->cut) : 0, .cut = state->cut,
               .digest = state->digest, .key = state->key,
               .recipe = recipe_write(plan->effects, state->losses),
               .patch = state->patch ? g_bytes_ref(state->patch) : NULL);
}

static void retire(Exploration *self, Job *job)
{
    if (job->is_checked) {
        record_verdict(self, job);
    } else {
        self->has_gaps = true;
        campaign_fail(self->campaign, job->error);
    }
    verdict_clear(&job->verdict);
    state_free(job->state);
}

static void drain_until(Exploration *self, bool (*is_done)(const Workers *workers))
{
    for (; !is_done(self->workers); campaign_tick(self->campaign, self->evaluator)) {
        Job job;
        if (workers_take(self->workers, CAMPAIGN_TICK, &job))
            retire(self, &job);
    }
}

bool exploration_settle(Exploration *self)
{
    drain_until(self, workers_are_idle);
    return !self->has_gaps;
}

static void repeat_early_failures(Exploration *self)
{
    if (!self->to_repeat->len)
        return;
    drain_until(self, workers_are_idle);
    ARRAY_EACH (const guint, index, self->to_repeat) {
        g_autoptr(State) state =
            checked_state_build(&g_array_index(self->failing, CheckedState, *index),
                                self->evaluator->plan->effects, &self->evaluator->cursor);
        failure_repeats(self, state);
    }
    g_array_set_size(self->to_repeat, 0);
}

/* Takes over the job's state. `known` is its verdict, if there is one already. */
static void submit(Exploration *self, Job job, const Verdict *known)
{
    job.order = self->offers;
    if (known) {
        job.verdict = verdict_copy(known);
        job.is_checked = true;
        retire(self, &job);
    } else if (workers_give(self->workers, &job)) {
        drain_until(self, workers_have_room);
    } else {
        retire(self, &job);
    }
    repeat_early_failures(self);
}

/* Every shard makes the same choices, and checks those whose digest is its own. A state that leads
 * deeper is needed by all, and observed states differ from run to run. */
bool exploration_owns(const Exploration *self, const State *state)
{
    const CampaignOptions *options = self->campaign->options;
    return self->goes_deeper || state->patch ||
           (uint64_t)state->digest % options->shards == options->shard - 1;
}

static bool wants_variant(const Exploration *self, const State *state)
{
    if (!self->evaluator->checker->reads_times || state->patch)
        return false;
    if (self->takes_all_variants)
        return true;
    return state->cut && !state->losses->len &&
           op_class(trace_op(self->evaluator->plan->trace, state->cut)) == OP_CLASS_TIMES &&
           self->variants * STATES_PER_SAMPLED_VARIANT < self->offers;
}

/* It counts once more, so that the search takes the course that it took before. */
static Offer meet_resumed(Exploration *self, const State *state)
{
    if (GPOINTER_TO_INT(g_hash_table_lookup(self->resumed, &state->digest)) == RESUMED_MET ||
        !self->request.search.budget)
        return OFFER_SEEN;
    g_hash_table_insert(self->resumed, hash_key(state->digest), GINT_TO_POINTER(RESUMED_MET));
    return OFFER_NEW;
}

static Offer offer_state(Exploration *self, State *offered, const Verdict *known)
{
    Campaign *campaign = self->campaign;
    g_autoptr(State) state = offered;
    evaluator_identify(self->evaluator, state);
    campaign_tick(campaign, self->evaluator);
    if (!known && (campaign_is_over(campaign) || is_out_of_time(self)))
        return OFFER_STOP;
    if (!self->takes_all_variants && g_hash_table_contains(self->resumed, &state->digest))
        return meet_resumed(self, state);
    const bool is_variant = g_hash_table_contains(campaign->digests, &state->digest);
    if (!is_variant && !self->room)
        return OFFER_STOP;
    const bool has_lost_times = losses_have_times(self->evaluator->plan->effects, state->losses);
    if (is_variant && (!(has_lost_times || wants_variant(self, state)) ||
                       evaluator_entry(self->evaluator, state)->is_taken))
        return OFFER_SEEN;
    const bool is_extra = is_variant && !self->takes_all_variants;
    if (!self->request.search.budget && !(is_extra && has_lost_times))
        return is_extra ? OFFER_SEEN : OFFER_STOP;
    /* A state must have its verdict before it is checked with lost times, or those get the blame.
     */
    if (is_extra && has_lost_times && !self->was_losing_times)
        drain_until(self, workers_are_idle);
    self->was_losing_times = has_lost_times;
    evaluator_entry(self->evaluator, state)->is_taken = true;
    g_hash_table_add(campaign->digests, hash_key(state->digest));
    campaign->spent += !is_variant;
    self->room -= !is_variant && self->room != STATES_ALL;
    self->variants += is_variant && !has_lost_times;
    self->offers++;
    const bool is_resumed =
        !is_variant && g_hash_table_contains(campaign->unsettled, &state->digest);
    if (exploration_owns(self, state))
        submit(self, (Job){.state = g_steal_pointer(&state), .is_resumed = is_resumed}, known);
    return is_extra ? OFFER_SEEN : OFFER_NEW;
}

static Offer offer_losses(void *context, Seq cut, GArray *losses)
{
    Exploration *self = context;
    Evaluator *evaluator = self->evaluator;
    if (exploration_wants(self, cut, losses))
        return offer_state(
            self, state_new(evaluator->plan->effects, &evaluator->cursor, cut, losses), NULL);
    g_array_unref(losses);
    return campaign_is_over(self->campaign) || is_out_of_time(self) ? OFFER_STOP : OFFER_SEEN;
}

/* For states that do not come from the search, which counts its own. */
static Offer offer_and_count(Exploration *self, State *state, const Verdict *known)
{
    Search *search = &self->request.search;
    const Offer answer = offer_state(self, state, known);
    search->budget -= answer == OFFER_NEW && search->budget != STATES_ALL;
    return search->budget ? answer : OFFER_STOP;
}

static Offer offer_observed(void *self, State *state)
{
    return offer_and_count(self, state, NULL);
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

static GArray *checked_states_new(void)
{
    GArray *states = ARRAY_NEW(CheckedState);
    g_array_set_clear_func(states, checked_state_clear);
    return states;
}

void exploration_run(Exploration *self, const Verdict *final)
{
    Campaign *campaign = self->campaign;
    const CampaignOptions *options = campaign->options;
    const Trace *trace = self->evaluator->plan->trace;
    const Seq last = trace->last;
    const bool is_first = exploration_is_of_workload(self);
    g_autoptr(GArray) to_repeat = self->to_repeat = ARRAY_NEW(guint);
    g_autoptr(GHashTable) resumed = self->resumed = hash_table_new(NULL);
    self->started = g_get_monotonic_time();
    self->failing = checked_states_new();
    self->passing = checked_states_new();
    self->request = (SourceRequest){
        .search = {.plan = self->evaluator->plan,
                   .budget = self->budget,
                   .seed = self->seed,
                   .first_cut = is_first ? options->first_cut : trace->killed_after,
                   .last_cut = is_first ? MIN(options->last_cut ?: last, last) : last,
                   .offer = offer_losses,
                   .changes_promises = changes_promises,
                   .loses_times = self->evaluator->checker->reads_times,
                   .context = self},
        .offer_observed = offer_observed,
        .options = options->source_options,
        .shard = options->shard,
    };
    self->evaluator->deadline = campaign->progress.deadline;
    self->evaluator->first_cut = is_first ? options->first_cut : 0;
    self->workers =
        workers_new(self->evaluator->checker, campaign->caution.jobs, may_start_job, self);
    g_autoptr(GPtrArray) unplaced = exploration_resume(self);
    for (guint i = 0; i < unplaced->len && !campaign_is_over(campaign); i++)
        submit(self, (Job){.state = state_fork(unplaced->pdata[i]), .is_resumed = true}, NULL);
    if (self->request.search.last_cut == last)
        offer_and_count(self,
                        state_new(self->evaluator->plan->effects, &self->evaluator->cursor, last,
                                  ARRAY_NEW(Loss)),
                        final);
    campaign_limit(campaign, exploration_cover(self));
    drain_until(self, workers_are_idle);
    repeat_early_failures(self);
    g_clear_pointer(&self->workers, workers_free);
    g_array_sort(self->failing, smallest_first);
    g_array_sort(self->passing, smallest_first);
}

void exploration_clear(Exploration *self)
{
    g_clear_pointer(&self->failing, g_array_unref);
    g_clear_pointer(&self->passing, g_array_unref);
}
