#include <inttypes.h>
#include <math.h>

#include "crashgen/campaign/progress.h"
#include "results/store/comparison.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "workloads/postgres/scenarios/scenario.h"
#include "workloads/target/baseline.h"
#include "workloads/target/targets.h"

enum { CHECKPOINT_WAL_SYNCS, OTHER_WAL_SYNCS, SYNCS, SAVED_SYNCS, NEW, MENDED };

typedef struct {
    char *label, *version;
    Cluster *cluster;  /* that its scenarios copy */
    GPtrArray *traces; /* that of its latest scenario */
    RecordedTrial latest;
} Build;

/* The builds take turns at each scenario, so that the table has them side by side. */
typedef struct {
    const PostgresTargetOptions *options;
    Scratch *scratch;
    Build *builds;
    guint build_count;
} PostgresTarget;

static void *prepare(const void *own_options, guint *trial_count, GError **error)
{
    const PostgresTargetOptions *options = own_options;
    Scratch *scratch = scratch_new(NULL, error);
    if (!scratch)
        return NULL;
    const guint count = options->bindirs ? g_strv_length(options->bindirs) : 1;
    PostgresTarget *self = g_new(PostgresTarget, 1);
    *self = (PostgresTarget){.options = options,
                             .scratch = scratch,
                             .builds = g_new0(Build, count),
                             .build_count = count};
    *trial_count = count * options->scenarios->len;
    return self;
}

static bool make_build(PostgresTarget *self, guint index, GError **error)
{
    const PostgresTargetOptions *options = self->options;
    const char *typed = options->bindirs ? options->bindirs[index] : NULL;
    Build *build = &self->builds[index];
    g_autofree char *bindir = postgres_find_bindir(typed, error);
    build->version = bindir ? postgres_version(bindir, error) : NULL;
    if (!build->version)
        return false;
    build->label = g_strdup(typed ?: bindir);
    build->traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
    progress_say("%s: initdb", build->label);
    g_autofree char *name = g_strdup_printf("%u", index);
    build->cluster =
        cluster_new(self->scratch, name, bindir, options->segment_size, options->settings, error);
    return build->cluster && scenarios_prepare(build->cluster, error);
}

static Hash variant_of(const PostgresTargetOptions *options)
{
    Hash variant = HASH_OF(options->segment_size);
    for (char **setting = options->settings; setting && *setting; setting++)
        variant = HASH_OF(variant, hash_text(*setting));
    return options->script ? HASH_OF(variant, hash_text(options->script->text)) : variant;
}

static bool record(void *context, guint index, RecordedTrial *trial, GError **error)
{
    PostgresTarget *self = context;
    const PostgresTargetOptions *options = self->options;
    Build *build = &self->builds[index % self->build_count];
    const Scenario *scenario = options->scenarios->pdata[index / self->build_count];
    if (index < self->build_count && !make_build(self, index, error))
        return false;
    g_ptr_array_set_size(build->traces, 0);
    progress_say("%s: recording %s", build->label, scenario->name);
    Trace *trace =
        scenario_record(scenario, build->cluster, options->script, options->recording, error);
    if (!trace) {
        g_prefix_error(error, "%s: ", build->label);
        return false;
    }
    g_ptr_array_add(build->traces, trace);
    const Tally tally = tally_trace(trace);
    *trial = build->latest =
        (RecordedTrial){.traces = build->traces,
                        .workload = scenario->name,
                        .policy = build->label,
                        .variant = variant_of(options),
                        .checker_argument = build->cluster->bindir,
                        .labels = {build->label, scenario->name},
                        .figures = {[CHECKPOINT_WAL_SYNCS] = tally.checkpointer_wal_syncs,
                                    [OTHER_WAL_SYNCS] = tally.other_wal_syncs,
                                    [SYNCS] = trace->sync_count,
                                    [SAVED_SYNCS] = NAN,
                                    [NEW] = NAN,
                                    [MENDED] = NAN}};
    return true;
}

static bool note_build(const PostgresTarget *self, const Build *build, Results *results,
                       int64_t campaign, GError **error)
{
    const PostgresTargetOptions *options = self->options;
    g_autoptr(GString) settings = g_string_new(NULL);
    g_string_printf(settings, "wal_segment_size=%" PRIu64 "MB, data_checksums=on",
                    options->segment_size >> 20);
    for (char **setting = options->settings; setting && *setting; setting++)
        g_string_append_printf(settings, ", %s", *setting);
    if (options->script)
        g_string_append_printf(settings, "; script %s", options->script->path);
    return results_note(results, campaign, "version", build->version, error) &&
           results_note(results, campaign, "settings", settings->str, error);
}

static bool note_trial(void *context, Study *study, Results *results, GError **error)
{
    const PostgresTarget *self = context;
    const Build *build = &self->builds[(study->trials->len - 1) % self->build_count];
    ARRAY_EACH (const CampaignRow, campaign, ARRAY_LAST(study->trials, Trial).campaigns)
        if (!note_build(self, build, results, campaign->id, error))
            return false;
    return true;
}

static bool note_count(Results *results, int64_t campaign, const char *name, unsigned count,
                       GError **error)
{
    g_autofree char *text = g_strdup_printf("%u", count);
    return results_note(results, campaign, name, text, error);
}

/* Under one model, for the latest trial. */
static bool compare_under(const PostgresTarget *self, Study *study, guint source, Results *results,
                          GError **error)
{
    const guint index = (study->trials->len - 1) % self->build_count;
    Trial *trial = &ARRAY_LAST(study->trials, Trial);
    const Trial *trials[] = {trial - index, trial};
    const Build *builds[] = {self->builds, self->builds + index};
    Side sides[G_N_ELEMENTS(builds)];
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
        sides[i] = (Side){.options = study_options(study, &builds[i]->latest, source),
                          .traces = builds[i]->traces,
                          .campaign = g_array_index(trials[i]->campaigns, CampaignRow, source).id};
    if (index == 0)
        return results_note(results, sides[0].campaign, "role", "baseline", error);
    Difference difference = {0};
    if (!compare_with_baseline(results, &sides[0], &sides[1], &difference, error))
        return false;
    if (sides[1].second_look)
        g_array_append_val(study->second_looks, sides[1].second_look);
    study->new_findings += difference.added;
    trial->figures[SAVED_SYNCS] = trials[0]->figures[SYNCS] - trial->figures[SYNCS];
    trial->figures[NEW] = (source ? trial->figures[NEW] : 0) + difference.added;
    trial->figures[MENDED] = (source ? trial->figures[MENDED] : 0) + difference.mended;
    return (!sides[0].second_look ||
            results_note(results, sides[0].second_look, "role", "baseline", error)) &&
           results_note(results, sides[1].campaign, "baseline", builds[0]->label, error) &&
           (interrupt_signal() ||
            (note_count(results, sides[1].campaign, "new", difference.added, error) &&
             note_count(results, sides[1].campaign, "mended", difference.mended, error)));
}

static bool compare_trial(void *context, Study *study, Results *results, GError **error)
{
    study->second_looks = study->second_looks ?: ARRAY_NEW(int64_t);
    bool ok = note_trial(context, study, results, error);
    for (guint i = 0; ok && i < study->sources->len && !interrupt_signal(); i++)
        ok = compare_under(context, study, i, results, error);
    return ok;
}

static void postgres_target_free(void *context)
{
    PostgresTarget *self = context;
    for (Build *build = self->builds; build < self->builds + self->build_count; build++) {
        g_clear_pointer(&build->traces, g_ptr_array_unref);
        g_clear_pointer(&build->cluster, cluster_free);
        g_free(build->label);
        g_free(build->version);
    }
    g_free(self->builds);
    scratch_free(self->scratch);
    g_free(self);
}

#define POSTGRES_TARGET                                                                            \
    .checker = "postgres", .default_models = "postgres", .label_names = {"bindir", "scenario"},    \
    .prepare = prepare, .record = record, .free = postgres_target_free
#define SYNC_FIGURES "checkpoint_wal_syncs", "other_wal_syncs", "syncs"

const Target postgres_target = {POSTGRES_TARGET, .figure_names = {SYNC_FIGURES},
                                .conclude = note_trial};

const Target postgres_comparison_target = {
    POSTGRES_TARGET, .figure_names = {SYNC_FIGURES, "saved_syncs", "new", "mended"},
    .conclude = compare_trial};
