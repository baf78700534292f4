#include "crashgen/campaign/repeat.h"

#include "util/array.h"

#define NOT_REPEATABLE "the checker is not repeatable, even alone, so its verdicts prove nothing: "

enum { MOST_RESTARTS_FOR_NOISE = 2 };

/* More symptoms than these are a checker that prints the data, and not as many faults. */
static const guint most_symptoms[] = {
    [DETAIL_ALL_LINES] = 32, [DETAIL_LAST_LINE] = 100, [DETAIL_NONE] = G_MAXUINT};

static void start_again(Campaign *campaign, const char *reason, const char *change)
{
    progress_erase();
    note("%s. Starting again, %s", reason, change);
    campaign->starts_again = true;
}

static void take_less_detail(Campaign *campaign, const char *reason)
{
    g_assert(campaign->caution.detail < DETAIL_NONE);
    campaign->caution.detail++;
    start_again(campaign, reason,
                campaign->caution.detail == DETAIL_LAST_LINE
                    ? "with only its last line in a symptom"
                    : "with only its exit status in a symptom");
}

bool campaign_meet_symptom(Campaign *campaign, const char *symptom)
{
    const bool is_new = g_hash_table_add(campaign->symptoms, (void *)symptom);
    if (g_hash_table_size(campaign->symptoms) > most_symptoms[campaign->caution.detail] &&
        !campaign_is_over(campaign))
        take_less_detail(campaign, "the checker's output differs from failure to failure");
    return is_new;
}

static void answer_doubt(Campaign *campaign, Repeat repeat, const Verdict *known,
                         const Verdict *other)
{
    Caution *caution = &campaign->caution;
    g_autofree char *change = g_strdup_printf("one state gave \"%s\", and then alone \"%s\"",
                                              known->symptom, other->symptom ?: "pass");
    if (known->course.is_hurried) {
        caution->never_hurries = true;
        start_again(campaign, "a run that was taken to hang, like one before it, was only slow",
                    "with the whole --timeout for every run");
    } else if (repeat == REPEAT_OTHER && caution->jobs > 1) {
        g_autofree char *reason = g_strconcat("checkers that run at the same time disturb each "
                                              "other, as through a file outside the directory: ",
                                              change, NULL);
        caution->jobs = 1;
        start_again(campaign, reason, "with one job");
    } else if (repeat == REPEAT_OTHER && known->course.is_reused) {
        caution->never_reuses = true;
        start_again(campaign, "the checker goes by more than it reads in the directory",
                    "as with --no-reuse");
    } else if (repeat == REPEAT_NOISY ||
               (repeat == REPEAT_OTHER && verdicts_end_alike(known, other))) {
        take_less_detail(campaign, "the checker's output differs from run to run");
    } else {
        const bool has_timeout = known->course.has_hung || other->course.has_hung;
        campaign->proves_nothing = true;
        error_set(&campaign->error, 0, NOT_REPEATABLE "%s%s", change,
                  has_timeout ? "; try a longer --timeout" : "");
    }
}

/* The failures' symptoms have lost some lines. That is harmless unless a finding's has. */
static void answer_noise(const Exploration *exploration)
{
    Campaign *campaign = exploration->campaign;
    ARRAY_EACH (const CheckedState, failure, exploration->failing)
        campaign_number_outcome(campaign, failure->digest, failure->entry->verdict.symptom,
                                failure->outcome);
    if (campaign_is_over(campaign) || !findings_are_outdated(campaign->findings))
        return;
    if (campaign->caution.restarts_for_noise++ < MOST_RESTARTS_FOR_NOISE)
        start_again(campaign, "some lines of the checker's output come and go",
                    "without those in a symptom");
    else
        take_less_detail(campaign, "the checker's output differs from run to run");
}

bool failure_repeats(const Exploration *exploration, const State *state)
{
    Campaign *campaign = exploration->campaign;
    Evaluator *evaluator = exploration->evaluator;
    const CacheEntry *entry = evaluator_entry(evaluator, state);
    if (entry->is_repeated || campaign_is_over(campaign))
        return entry->is_repeated;
    g_auto(Verdict) other = {0};
    GError *error = NULL;
    const Repeat repeat = evaluator_repeat(evaluator, state, &other, &error);
    campaign_fail(campaign, error);
    if (repeat == REPEAT_SAME)
        g_hash_table_add(campaign->repeated, (void *)entry->verdict.symptom);
    else if (!campaign_is_over(campaign))
        answer_doubt(campaign, repeat, &entry->verdict, &other);
    const char *noise = g_intern_string(symptom_reader_noise(evaluator->symptoms));
    if (noise != campaign->caution.noise) {
        campaign->caution.noise = noise;
        answer_noise(exploration);
    }
    return repeat == REPEAT_SAME && !campaign_is_void(campaign);
}

void final_state_repeats(const Exploration *exploration)
{
    Campaign *campaign = exploration->campaign;
    Evaluator *evaluator = exploration->evaluator;
    if (exploration->parent || evaluator->plan->trace->killed_after || campaign_is_over(campaign))
        return;
    g_autoptr(State) state =
        evaluator_build(evaluator, evaluator->plan->trace->last, ARRAY_NEW(Loss));
    if (evaluator_entry(evaluator, state)->verdict.kind) /* it never passed, owing to --fail */
        return;
    g_auto(Verdict) verdict = {0};
    GError *error = NULL;
    if (evaluator_check_afresh(evaluator, state, &verdict, &error) && verdict.kind) {
        campaign->proves_nothing = true;
        error_set(&error, 0,
                  NOT_REPEATABLE "the final state passed, and later gave \"%s\". Does a run leave "
                                 "something outside the directory?",
                  verdict.symptom);
    }
    campaign_fail(campaign, error);
}
