/* The end of an exploration: its failures become findings. */
#include "crashgen/campaign/exploration.h"
#include "crashgen/campaign/repeat.h"
#include "crashgen/kernel/confirm.h"
#include "crashgen/model/recipe.h"
#include "crashgen/triage/harm.h"
#include "util/array.h"
#include "util/interrupt.h"

/* A disturbed run may pass for one more case of a true finding, so some of those are repeated too.
 */
enum { SPOT_CHECKS = 4 };

/* A finding's best example in this trace, which has failed again. */
typedef struct {
    const Finding *finding;
    State *state;
    OutcomeNumber outcome;
    char *filesystems;
    bool stands_in; /* for a smaller one, which another shard has */
} Example;

typedef struct {
    Exploration *exploration;
    Placer placer;
    GArray *examples;
    guint left_out; /* failures that there was no time to place */
} Grouping;

static void example_clear(void *pointer)
{
    Example *example = pointer;
    state_free(example->state);
    g_free(example->filesystems);
}

static void report(const Grouping *self, const Example *example, Confirmed confirmed)
{
    Sink *sink = self->exploration->campaign->sink;
    const Finding *finding = example->finding;
    g_autofree char *summary = g_strconcat(
        self->exploration->parent
            ? "in recovery: "
            : (self->exploration->evaluator->plan->trace->killed_after ? "after a kill: " : ""),
        self->exploration->campaign->options->source.crashes_disk ? "on the disk: " : "",
        finding->summary, NULL);
    sink->add_finding(sink, &(FindingReport){.cause = finding->cause,
                                             .example = example->outcome,
                                             .kind = finding->kind,
                                             .summary = summary,
                                             .harm = finding->harm,
                                             .filesystems = example->filesystems,
                                             .noise = self->exploration->campaign->caution.noise,
                                             .confirmed = confirmed,
                                             .rank = finding->rank + example->stands_in});
}

static bool is_real(const Exploration *exploration, const State *state)
{
    return state->patch || exploration->campaign->options->source.crashes_disk;
}

static char *find_filesystems(const Exploration *exploration, const State *state)
{
    if (is_real(exploration, state))
        return g_strdup(exploration->campaign->options->source.filesystem);
    if (exploration->parent || interrupt_signal()) /* the earlier cuts would have a say too */
        return NULL;
    GError *error = NULL;
    char *names = filesystems_allowing(exploration->evaluator, state, &error);
    campaign_fail(exploration->campaign, error);
    return names;
}

/* Takes over the state. */
static void adopt_example(Grouping *self, const Finding *finding, State *state, bool stands_in)
{
    const Exploration *exploration = self->exploration;
    Evaluator *evaluator = exploration->evaluator;
    if (!failure_repeats(exploration, state)) {
        state_free(state);
        return;
    }
    for (guint i = self->examples->len; i-- > 0;)
        if (g_array_index(self->examples, Example, i).finding == finding)
            g_array_remove_index(self->examples, i);
    const OutcomeNumber outcome =
        campaign_enter(exploration->campaign, evaluator->plan->effects, state,
                       &evaluator_entry(evaluator, state)->verdict, exploration->parent);
    ARRAY_PUSH(self->examples, Example, .finding = finding, .state = state, .outcome = outcome,
               .filesystems = find_filesystems(exploration, state), .stands_in = stands_in);
    report(self, &ARRAY_LAST(self->examples, Example),
           is_real(exploration, state) ? CONFIRMED_YES : CONFIRMED_UNTRIED);
}

static State *build(const Grouping *self, const CheckedState *failure)
{
    Evaluator *evaluator = self->exploration->evaluator;
    return checked_state_build(failure, evaluator->plan->effects, &evaluator->cursor);
}

static bool has_example_with(const Grouping *self, const char *symptom)
{
    ARRAY_EACH (const Example, example, self->examples)
        if (example->finding->symptom == symptom)
            return true;
    return false;
}

/* Out of time, each symptom still gets one finding.
 * After an interrupt no checker runs, so only a failure that has been repeated can found a finding.
 */
static void place_failure(Grouping *self, const CheckedState *failure)
{
    Campaign *campaign = self->exploration->campaign;
    if (!g_hash_table_contains(campaign->repeated, failure->entry->verdict.symptom) &&
        !failure->entry->verdict.course.has_hung) {
        /* Before it is shrunk: this may show a part of its symptom to be noise. */
        g_autoptr(State) state = build(self, failure);
        if (!failure_repeats(self->exploration, state))
            return;
    }
    g_autoptr(GArray) losses = recipe_read(self->exploration->evaluator->plan->effects,
                                           failure->cut, failure->recipe, NULL);
    const Finding *finding =
        placer_recognize(&self->placer, failure->cut, losses, failure->entry->verdict.symptom);
    if (!finding && evaluator_is_out_of_time(self->exploration->evaluator) &&
        has_example_with(self, failure->entry->verdict.symptom)) {
        self->left_out++;
    } else if (!finding && (!interrupt_signal() || failure->entry->is_repeated)) {
        g_autoptr(State) state = build(self, failure);
        State *example = NULL;
        GError *error = NULL;
        finding = placer_place(&self->placer, state, &example, &error);
        campaign_fail(campaign, error);
        /* Shards that check everything stay disjoint, so that their counts add up. */
        const bool stands_in = example && campaign->options->states == STATES_ALL &&
                               !exploration_owns(self->exploration, example);
        if (stands_in) {
            state_free(example);
            example = g_steal_pointer(&state);
        }
        if (example)
            adopt_example(self, finding, example, stands_in);
    }
    if (finding)
        campaign->sink->file_under(campaign->sink, failure->outcome, finding->cause,
                                   finding->symptom);
}

static void spot_check(const Grouping *self)
{
    const Exploration *exploration = self->exploration;
    const GArray *failing = exploration->failing;
    for (uint64_t i = 1; i <= SPOT_CHECKS; i++) {
        const CheckedState *failure =
            &g_array_index(failing, CheckedState, (failing->len - 1) * i / SPOT_CHECKS);
        if (failure->entry->verdict.course.has_hung || /* that would take long */
            evaluator_is_out_of_time(exploration->evaluator))
            continue;
        g_autoptr(State) state = build(self, failure);
        failure_repeats(exploration, state);
    }
}

static bool has_failed_sync(const Trace *trace)
{
    for (Seq seq = 1; seq <= trace->last; seq++)
        if (op_class(trace_op(trace, seq)) == OP_CLASS_FAILED_SYNC)
            return true;
    return false;
}

static void confirm_examples(const Grouping *self)
{
    Campaign *campaign = self->exploration->campaign;
    Evaluator *evaluator = self->exploration->evaluator;
    const CampaignOptions *options = campaign->options;
    const VolumeOptions volume = {.type = source_confirming_filesystem(&options->source),
                                  .mkfs_options = options->source_options.mkfs_options,
                                  .mount_options = options->source_options.mount_options};
    if (has_failed_sync(evaluator->plan->trace)) {
        note("--confirm: a real filesystem cannot be made to fail a sync, so no finding was tried");
        return;
    }
    ARRAY_EACH (const Example, example, self->examples) {
        if (campaign_is_over(campaign))
            return;
        progress_say("%s: confirming on %s: %s", campaign->progress.label, volume.type,
                     example->finding->summary);
        g_auto(Confirmation) answer = {0};
        GError *error = NULL;
        if (confirm_on_kernel(evaluator, example->state, example->finding->symptom, &volume,
                              &answer, &error))
            report(self, example, answer.failing ? CONFIRMED_YES : CONFIRMED_NO);
        campaign_fail(campaign, error);
    }
}

static int repeated_first(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const CheckedState *)b)->entry->is_repeated,
                   ((const CheckedState *)a)->entry->is_repeated);
}

void exploration_group_failures(Exploration *exploration)
{
    Campaign *campaign = exploration->campaign;
    Evaluator *evaluator = exploration->evaluator;
    if (!exploration->failing->len || campaign_is_void(campaign))
        return;
    g_autoptr(GArray) examples = ARRAY_NEW(Example);
    g_array_set_clear_func(examples, example_clear);
    Grouping self = {.exploration = exploration,
                     .placer = placer_new(campaign->findings, evaluator, exploration->baseline,
                                          campaign->workload_has_acks),
                     .examples = examples};
    campaign->progress.is_shrinking = true;
    if (!evaluator->checker->is_quick) { /* what follows may take long */
        campaign_save(campaign, SAVE_IF_FREE);
        final_state_repeats(exploration);
        spot_check(&self);
    }
    if (interrupt_signal())
        g_array_sort(exploration->failing, repeated_first);
    ARRAY_EACH (const CheckedState, failure, exploration->failing) {
        if (!campaign_is_void(campaign))
            place_failure(&self, failure);
        campaign_tick(campaign, evaluator);
    }
    if (self.left_out) {
        progress_erase();
        note("--time ran out before the cause of %u of the failures was found; --resume goes on "
             "with them",
             self.left_out);
    }
    if (campaign->options->confirms && examples->len && !exploration->parent &&
        !campaign->options->source.observes)
        confirm_examples(&self);
    campaign->progress.is_shrinking = false;
    placer_clear(&self.placer);
}
