#include "cli/workloads/wal_options.h"

#include "cli/campaigns/matrix.h"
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

void simulator_flags_add(SimulatorFlags *flags, Invocation *invocation)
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
                    "Checkpoints create one segment ahead even with recycling off"));
    campaign_flags_add(&flags->campaign, invocation);
}

void simulator_flags_clear(SimulatorFlags *flags)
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

Results *compare_policies(SimulatorFlags *flags, const Invocation *invocation, GError **error)
{
    WalTargetOptions options = {
        .simulator = {.segment_size = WAL_MIN_SEGMENT,
                      .segments = 6,
                      .old_segments = 3,
                      .writers = 2,
                      .preallocates = flags->preallocate},
        .schedules = DEFAULT_SCHEDULES,
    };
    SimulatorOptions *simulator = &options.simulator;
    if (!campaign_flags_resolve(&flags->campaign, &wal_target, error) ||
        !cli_count("--schedules", flags->schedules, 1, MAX_SCHEDULES, &options.schedules, error) ||
        !cli_segment_size(flags->segment_size, WAL_MIN_SEGMENT, &simulator->segment_size, error) ||
        !cli_count("--segments", flags->segments, 1, 100 * 1000, &simulator->segments, error) ||
        !cli_count("--old-segments", flags->old_segments, 1, 1024, &simulator->old_segments,
                   error) ||
        !cli_count("--writers", flags->writers, 1, 64, &simulator->writers, error))
        return NULL;
    Study *study = &flags->campaign.study;
    g_autoptr(GPtrArray) chosen = choose_policies(flags->policy, error);
    options.policies = chosen;
    options.seed = study->options.seed;
    g_autoptr(Results) results =
        chosen ? results_open(invocation->db, RESULTS_CREATE, error) : NULL;
    if (!results || !study_run(study, &options, results, error))
        return NULL;
    print_matrix(study, invocation->format);
    return g_steal_pointer(&results);
}
