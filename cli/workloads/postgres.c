#include "cli/campaigns/campaign_options.h"
#include "cli/recording_options.h"
#include "cli/workloads/wal_options.h"
#include "crashgen/campaign/progress.h"
#include "util/interrupt.h"
#include "workloads/postgres/scenarios.h"

typedef struct {
    CampaignFlags *flags;
    RecordingOptions recording;
    GPtrArray *scenarios;
    const Script *script;
    uint64_t segment_size;
    char **settings;
    Results *results;
    Matrix *matrix;
} Trial;

static bool try_scenario(const Trial *trial, Cluster *cluster, const char *label,
                         const Scenario *scenario, GError **error)
{
    progress_say("%s: recording %s", label, scenario->name);
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
    Trace *trace = scenario_record(scenario, cluster, trial->script, trial->recording, error);
    if (!trace)
        return false;
    g_ptr_array_add(traces, trace);
    const Tally tally = tally_trace(trace);
    matrix_begin_row(
        trial->matrix, (const char *[]){label, scenario->name},
        (const double[]){tally.checkpointer_wal_syncs, tally.other_wal_syncs, trace->sync_count});
    trial->flags->options.checker.argument = cluster->bindir;
    return run_campaigns(trial->flags, trial->results, scenario->name, label, traces, trial->matrix,
                         error);
}

static bool try_build(const Trial *trial, const char *typed, GError **error)
{
    g_autofree char *bindir = postgres_find_bindir(typed, error);
    g_autoptr(Scratch) scratch = bindir ? scratch_new(NULL, error) : NULL;
    progress_say("%s: initdb", typed ?: bindir ?: "");
    g_autoptr(Cluster) cluster =
        scratch ? cluster_new(scratch, "pg", bindir, trial->segment_size, trial->settings, error)
                : NULL;
    bool ok = cluster && scenarios_prepare(cluster, trial->script, error);
    for (guint i = 0; ok && i < trial->scenarios->len && !interrupt_signal(); i++)
        ok = try_scenario(trial, cluster, typed ?: bindir, trial->scenarios->pdata[i], error);
    progress_erase();
    return ok;
}

static bool choose_scenarios(Trial *trial, const char *list, GError **error)
{
    g_auto(GStrv) names = cli_list(
        "--scenario", list ?: (trial->script ? "script" : "remove,recycle,recycle-race,torn-pages"),
        error);
    for (char **name = names; name && *name; name++) {
        const Scenario *scenario = scenario_named(*name, error);
        if (!scenario)
            return false;
        if (strcmp(*name, "script") == 0 && !trial->script)
            return fail(error, "the scenario script needs --script FILE");
        g_ptr_array_add(trial->scenarios, (void *)scenario);
    }
    if (names && trial->script && !g_strv_contains((const char *const *)names, "script"))
        g_ptr_array_add(trial->scenarios, (void *)scenario_named("script", NULL));
    return names != NULL;
}

static bool are_builds(char **bindirs, GError **error)
{
    for (char **bindir = bindirs; bindir && *bindir; bindir++) {
        g_autofree char *found = postgres_find_bindir(*bindir, error);
        if (!found)
            return false;
    }
    return true;
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    g_auto(RecordingFlags) recording = {0};
    g_auto(GStrv) bindirs = NULL;
    g_auto(GStrv) settings = NULL;
    g_autofree char *list = NULL, *script_path = NULL, *size = NULL;
    ADD_OPTIONS(invocation,
                REPEATED_OPTION("bindir", &bindirs, "DIR",
                                "A build to test; repeat it to compare (the installed one)"),
                TEXT_OPTION("scenario", 0, &list, "LIST",
                            "remove, recycle, recycle-race, torn-pages (all)"),
                REPEATED_OPTION("set", &settings, "NAME=VALUE", "A setting of the server"),
                TEXT_OPTION("script", 0, &script_path, "FILE", "Your own SQL, as a scenario"),
                TEXT_OPTION("segment-size", 0, &size, "BYTES", "A power of two (1MiB)"));
    recording_flags_add_probes(&recording, invocation);
    campaign_flags_add(&flags, invocation);
    g_autoptr(GPtrArray) scenarios_chosen = g_ptr_array_new();
    g_autoptr(Script) script = NULL;
    Trial trial = {&flags, .scenarios = scenarios_chosen, .segment_size = 1 << 20};
    if (!cli_parse(invocation, error) ||
        !campaign_flags_resolve(&flags, "postgres", "posix", error) ||
        !recording_flags_resolve(&recording, &trial.recording, error) ||
        !cli_settings(trial.settings = settings, error) ||
        !cli_segment_size(size, 1 << 20, &trial.segment_size, error) ||
        !are_builds(bindirs, error) ||
        (script_path && !(trial.script = script = script_load(script_path, error))) ||
        !choose_scenarios(&trial, list, error))
        return STATUS_ERROR;
    trial.recording.faults = recording.faults; /* even if empty: scenarios add stalls */
    interrupt_catch();
    g_autoptr(Results) results = trial.results =
        results_open(invocation->db, RESULTS_CREATE, error);
    g_autoptr(Matrix) matrix = trial.matrix =
        matrix_new((const char *[]){"bindir", "scenario", NULL}, flags.models,
                   (const char *[]){"checkpoint_wal_syncs", "other_wal_syncs", "syncs", NULL}, 0);
    for (guint i = 0; results && i < (bindirs ? g_strv_length(bindirs) : 1) && !interrupt_signal();
         i++)
        if (!try_build(&trial, bindirs ? bindirs[i] : NULL, error))
            return STATUS_ERROR;
    if (!results)
        return STATUS_ERROR;
    matrix_print(matrix, invocation->format);
    return campaigns_conclude(&flags, invocation, results, error);
}

const Command postgres_command = {
    .name = "postgres",
    .usage = "",
    .summary = "Run crash campaigns on a real PostgreSQL, with its own recovery",
    .details = "It makes a throwaway cluster for each build, and changes nothing in the server. As "
               "root it\n"
               "runs the server as the user postgres, or nobody. The default model is posix.\n\n"
               "Example:\n"
               "  powercut postgres --bindir old/bin --bindir new/bin\n"
               "  powercut postgres --scenario torn-pages --set full_page_writes=off\n",
    .run = run,
};
