#include "cli/workloads/wal_options.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/campaigns/matrix.h"
#include "util/array.h"
#include "workloads/wal/policy.h"

enum { DEFAULT_SCHEDULES = 40, MAX_SCHEDULES = 10 * 1000, STATES_PER_SCHEDULE = 25 };
enum { MAX_BOUNDED_SEGMENT = 64 << 10 };

/* By the number of preemptions: the most for (segments + old segments) * writers. */
static const uint64_t largest_log[] = {200, 48, 20, 8};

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
                    "Random interleavings of each; they share the states (40)"),
        TEXT_OPTION("preemptions", 0, &flags->preemptions, "N",
                    "Decide every interleaving with at most N preemptions instead"),
        TEXT_OPTION("segment-size", 0, &flags->segment_size, "BYTES", "A power of two (16KiB)"),
        TEXT_OPTION("segments", 0, &flags->segments, "N",
                    "Segments that the writers fill (6; 3 with --preemptions)"),
        TEXT_OPTION("old-segments", 0, &flags->old_segments, "N",
                    "Segments that each checkpoint cleans (3; 1 and 2 with --preemptions)"),
        TEXT_OPTION("writers", 0, &flags->writers, "N", "Writers (2)"),
        FLAG_OPTION("preallocate", &flags->preallocate,
                    "Checkpoints create one segment ahead even with recycling off"));
    campaign_flags_add(&flags->campaign, invocation);
}

void simulator_flags_clear(SimulatorFlags *flags)
{
    char *texts[] = {flags->policy,       flags->schedules, flags->segment_size, flags->segments,
                     flags->old_segments, flags->writers,   flags->preemptions};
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

static bool resolve_log(const SimulatorFlags *flags, SimulatorOptions *log, GError **error)
{
    *log = (SimulatorOptions){.segment_size = WAL_MIN_SEGMENT,
                              .segments = flags->preemptions ? 3 : 6,
                              .old_segments = flags->preemptions ? 2 : 3,
                              .writers = 2,
                              .preallocates = flags->preallocate};
    return cli_segment_size(flags->segment_size, WAL_MIN_SEGMENT, &log->segment_size, error) &&
           cli_count("--segments", flags->segments, 1, 100 * 1000, &log->segments, error) &&
           cli_count("--old-segments", flags->old_segments, 1, 1024, &log->old_segments, error) &&
           cli_count("--writers", flags->writers, 1, 64, &log->writers, error);
}

static bool resolve_schedules(SimulatorFlags *flags, WalTargetOptions *options, GError **error)
{
    CampaignOptions *campaign = &flags->campaign.study.options;
    options->schedules = DEFAULT_SCHEDULES;
    if (!cli_count("--schedules", flags->schedules, 1, MAX_SCHEDULES, &options->schedules, error))
        return false;
    if (campaign->has_default_states)
        campaign->states = MAX(campaign->states, STATES_PER_SCHEDULE * options->schedules);
    return true;
}

static bool takes_every_state(const SimulatorFlags *flags, GError **error)
{
    const CampaignFlags *campaign = &flags->campaign;
    const struct {
        const char *name;
        bool is_given;
    } others[] = {{"--schedules", flags->schedules}, {"--states", campaign->states},
                  {"--losses", campaign->losses},    {"--cuts", campaign->cuts},
                  {"--time", campaign->time},        {"--shard", campaign->shard},
                  {"--resume", campaign->resume},    {"--depth", campaign->depth}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (others[i].is_given)
            return fail(error, "--preemptions takes no %s: it decides all states of all schedules",
                        others[i].name);
    ARRAY_EACH (const Source, source, campaign->study.sources)
        if (source->observes)
            return fail(error, "%s takes no --preemptions: the kernel chooses its states",
                        source->name);
    return true;
}

static bool resolve_bound(const SimulatorFlags *flags, WalTargetOptions *options, GError **error)
{
    const SimulatorOptions *log = &options->simulator;
    options->fewest_old_segments = flags->old_segments ? log->old_segments : 1;
    if (!cli_count("--preemptions", flags->preemptions, 0, G_N_ELEMENTS(largest_log) - 1,
                   &options->preemptions, error) ||
        !takes_every_state(flags, error))
        return false;
    const uint64_t size = (log->segments + log->old_segments) * log->writers;
    if (size > largest_log[options->preemptions])
        return fail(error,
                    "--preemptions %" PRIu64
                    ": (--segments + --old-segments) * --writers is %" PRIu64
                    ", and the limit is %" PRIu64,
                    options->preemptions, size, largest_log[options->preemptions]);
    return log->segment_size <= MAX_BOUNDED_SEGMENT ||
           fail(error, "--preemptions: the limit for --segment-size is %d", MAX_BOUNDED_SEGMENT);
}

static void print_coverage(const WalTargetOptions *options)
{
    g_autofree char *bound = wal_describe_bound(options);
    printf("\nA pass with a * covers every crash state of every schedule with\n%s.\n"
           "Those were decided; the states above are only the ones that are stored.\n",
           bound);
}

Results *compare_policies(SimulatorFlags *flags, const Invocation *invocation, GError **error)
{
    Study *study = &flags->campaign.study;
    WalTargetOptions options = {.study = study};
    if (!campaign_flags_resolve(&flags->campaign,
                                flags->preemptions ? &wal_bounded_target : &wal_target, error) ||
        !resolve_log(flags, &options.simulator, error) ||
        !(flags->preemptions ? resolve_bound(flags, &options, error)
                             : resolve_schedules(flags, &options, error)))
        return NULL;
    g_autoptr(GPtrArray) chosen = choose_policies(flags->policy, error);
    options.policies = chosen;
    g_autoptr(Results) results =
        chosen ? results_open(invocation->db, RESULTS_CREATE, error) : NULL;
    if (!results || !study_run(study, &options, results, error))
        return NULL;
    print_matrix(study, invocation->format);
    if (flags->preemptions && invocation->format == FORMAT_TABLE)
        print_coverage(&options);
    return g_steal_pointer(&results);
}
