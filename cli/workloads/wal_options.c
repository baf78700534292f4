#include "cli/workloads/wal_options.h"

#include <inttypes.h>

#include "cli/campaigns/matrix.h"
#include "crashgen/campaign/progress.h"
#include "util/interrupt.h"
#include "util/scratch.h"
#include "workloads/wal/policy.h"

enum { DEFAULT_SCHEDULES = 40, MAX_SCHEDULES = 10 * 1000 };

bool cli_segment_size(const char *text, uint64_t least, uint64_t *size, GError **error)
{
    return cli_size("--segment-size", text, least, WAL_MAX_SEGMENT, size, error) &&
           ((*size & (*size - 1)) == 0 ||
            fail(error, "--segment-size: '%s' is not a power of two", text));
}

bool cli_settings(char **settings, GError **error)
{
    g_autoptr(GRegex) form =
        g_regex_new("^\\s*([\\w.]+)\\s*=\\s*('?)(.*?)\\2\\s*$", G_REGEX_RAW, 0, NULL);
    for (char **setting = settings; setting && *setting; setting++) {
        g_autofree char *typed = *setting;
        *setting = g_regex_replace(form, typed, -1, 0, "\\1=\\3", 0, NULL);
        if (!g_regex_match(form, typed, 0, NULL))
            return fail(error, "--set: '%s' is not NAME=VALUE", typed);
    }
    return true;
}

void lab_flags_add(LabFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(
        invocation,
        TEXT_OPTION("policy", 0, &flags->policy, "LIST", "The policies to compare (all)"),
        TEXT_OPTION("schedules", 0, &flags->schedules, "N",
                    "Interleavings of each; they share the states (40)"),
        TEXT_OPTION("segment-size", 0, &flags->segment_size, "BYTES", "A power of two (16KiB)"),
        TEXT_OPTION("segments", 0, &flags->segments, "N", "Segments that the writers fill (6)"),
        TEXT_OPTION("old-segments", 0, &flags->old_segments, "N",
                    "Segments that each checkpoint cleans (3)"),
        TEXT_OPTION("writers", 0, &flags->writers, "N", "Writers (2)"),
        FLAG_OPTION("preallocate", &flags->preallocate,
                    "Checkpoints also create one segment ahead"));
    campaign_flags_add(&flags->campaign, invocation);
}

void lab_flags_clear(LabFlags *flags)
{
    char *texts[] = {flags->policy,   flags->schedules,    flags->segment_size,
                     flags->segments, flags->old_segments, flags->writers};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    campaign_flags_clear(&flags->campaign);
}

static GPtrArray *choose_policies(const char *list, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_auto(GStrv) names = cli_list("--policy", list ?: "all", error);
    for (char **name = names; name && *name; name++) {
        const bool is_all = strcmp(*name, "all") == 0;
        const Policy *policy = is_all ? policies : policy_named(*name, error);
        if (!policy)
            return NULL;
        do
            g_ptr_array_add(chosen, (void *)policy);
        while (is_all && (++policy)->name);
    }
    return names ? g_steal_pointer(&chosen) : NULL;
}

typedef struct {
    CampaignFlags *flags;
    LabOptions lab;
    uint64_t schedules;
    const char *directory;
    Results *results;
    Matrix *matrix;
} Comparison;

static bool try_policy(Comparison *comparison, GError **error)
{
    const char *name = comparison->lab.policy->name;
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
    LabCosts costs = {0};
    for (uint64_t i = 0; i < comparison->schedules; i++) {
        progress_say("%s: schedule %" PRIu64 " of %" PRIu64, name, i + 1, comparison->schedules);
        if (interrupt_signal())
            return true;
        Trace *trace = lab_record(comparison->directory, &comparison->lab,
                                  (uint32_t)HASH_OF(comparison->flags->options.seed, i), error);
        if (!trace)
            return false;
        g_ptr_array_add(traces, trace);
        lab_count_costs(trace, &costs);
    }
    matrix_begin_row(comparison->matrix, (const char *[]){name},
                     (const double[]){(double)costs.checkpoint_syncs / (double)costs.checkpoints,
                                      (double)costs.commit_syncs / (double)costs.commits});
    return run_campaigns(comparison->flags, comparison->results, "wal", name, traces,
                         comparison->matrix, error);
}

Results *compare_policies(LabFlags *flags, const Invocation *invocation, GError **error)
{
    Comparison comparison = {
        &flags->campaign, {NULL, WAL_MIN_SEGMENT, 6, 3, 2, flags->preallocate}, DEFAULT_SCHEDULES};
    LabOptions *lab = &comparison.lab;
    if (!campaign_flags_resolve(&flags->campaign, "wal", "posix,strict,ext4,xfs,btrfs", error) ||
        !cli_count("--schedules", flags->schedules, 1, MAX_SCHEDULES, &comparison.schedules,
                   error) ||
        !cli_segment_size(flags->segment_size, WAL_MIN_SEGMENT, &lab->segment_size, error) ||
        !cli_count("--segments", flags->segments, 1, 100 * 1000, &lab->segments, error) ||
        !cli_count("--old-segments", flags->old_segments, 1, 1024, &lab->old_segments, error) ||
        !cli_count("--writers", flags->writers, 1, 64, &lab->writers, error))
        return NULL;
    interrupt_catch();
    g_autoptr(GPtrArray) chosen = choose_policies(flags->policy, error);
    g_autoptr(Results) results =
        chosen ? results_open(invocation->db, RESULTS_CREATE, error) : NULL;
    g_autoptr(Scratch) scratch = results ? scratch_new(NULL, error) : NULL;
    g_autofree char *directory = scratch ? scratch_subdirectory(scratch, "pg_wal", error) : NULL;
    if (!directory || !lab_prepare(directory, lab, error))
        return NULL;
    g_autoptr(Matrix) matrix =
        matrix_new((const char *[]){"policy", NULL}, flags->campaign.models,
                   (const char *[]){"syncs_per_checkpoint", "syncs_per_commit", NULL}, 2);
    comparison.directory = directory;
    comparison.results = results;
    comparison.matrix = matrix;
    for (guint i = 0; i < chosen->len && !interrupt_signal(); i++) {
        lab->policy = chosen->pdata[i];
        if (!try_policy(&comparison, error))
            return NULL;
    }
    matrix_print(matrix, invocation->format);
    return g_steal_pointer(&results);
}
