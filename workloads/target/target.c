#include "workloads/target/target.h"

#include "crashgen/campaign/progress.h"
#include "util/array.h"
#include "util/interrupt.h"

static void trial_clear(void *pointer)
{
    Trial *trial = pointer;
    for (size_t i = 0; i < MAX_TRIAL_LABELS; i++)
        g_free(trial->labels[i]);
    g_array_unref(trial->campaigns);
}

Study study_new(const Target *target)
{
    const Study study = {
        .target = target, .sources = ARRAY_NEW(Source), .trials = ARRAY_NEW(Trial)};
    g_array_set_clear_func(study.trials, trial_clear);
    return study;
}

void study_clear(Study *study)
{
    g_clear_pointer(&study->sources, g_array_unref);
    g_clear_pointer(&study->trials, g_array_unref);
    g_clear_pointer(&study->second_looks, g_array_unref);
}

static Trial *add_trial(Study *study, const RecordedTrial *recorded)
{
    Trial trial = {.campaigns = ARRAY_NEW(CampaignRow)};
    for (size_t i = 0; i < MAX_TRIAL_LABELS; i++)
        trial.labels[i] = g_strdup(recorded->labels[i]);
    memcpy(trial.figures, recorded->figures, sizeof trial.figures);
    g_array_append_val(study->trials, trial);
    return &ARRAY_LAST(study->trials, Trial);
}

CampaignOptions study_options(const Study *study, const RecordedTrial *trial, guint source)
{
    CampaignOptions options = study->options;
    options.source = g_array_index(study->sources, Source, source);
    options.workload = trial->workload;
    options.policy = trial->policy;
    options.variant = trial->variant;
    options.checker.argument = trial->checker_argument ?: options.checker.argument;
    return options;
}

static bool run_trial(Study *study, void *target, guint index, Results *results, GError **error)
{
    RecordedTrial recorded = {0};
    g_autoptr(GError) failure = NULL;
    if (!study->target->record(target, index, &recorded, &failure))
        return interrupt_signal() || fail(error, "%s", failure->message);
    const Trial *trial = add_trial(study, &recorded);
    study->options.jobs = recorded.jobs ?: study->options.jobs;
    study->options.checker.timeout = recorded.timeout ?: study->options.checker.timeout;
    study->options.checker.has_derived_timeout = recorded.timeout != 0;
    for (guint i = 0; i < study->sources->len && !interrupt_signal(); i++) {
        const CampaignOptions options = study_options(study, &recorded, i);
        CampaignRow row;
        if (!results_run_campaign(results, &options, recorded.traces, &row, error))
            return false;
        g_array_append_val(trial->campaigns, row);
        study->options.jobs = row.totals.jobs;
    }
    return !study->target->conclude || study->target->conclude(target, study, results, error);
}

bool study_run(Study *study, const void *target_options, Results *results, GError **error)
{
    interrupt_catch();
    guint count;
    void *target = study->target->prepare(target_options, &count, error);
    bool ok = target != NULL;
    for (guint i = 0; ok && i < count && !interrupt_signal(); i++)
        ok = run_trial(study, target, i, results, error);
    progress_erase();
    g_clear_pointer(&target, study->target->free);
    return ok;
}
