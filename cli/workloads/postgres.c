#include "cli/campaigns/campaign_options.h"
#include "cli/campaigns/matrix.h"
#include "cli/recording_options.h"
#include "cli/workloads/wal_options.h"
#include "workloads/postgres/scenarios.h"

static bool choose_scenarios(GPtrArray *chosen, const Script *script, const char *list,
                             GError **error)
{
    g_auto(GStrv) names =
        cli_list("--scenario",
                 list ?: (script ? "script" : "remove,recycle,recycle-race,torn-pages"), error);
    for (char **name = names; name && *name; name++) {
        const Scenario *scenario = scenario_named(*name, error);
        if (!scenario)
            return false;
        if (strcmp(*name, "script") == 0 && !script)
            return fail(error, "the scenario script needs --script FILE");
        g_ptr_array_add(chosen, (void *)scenario);
    }
    if (names && script && !g_strv_contains((const char *const *)names, "script"))
        g_ptr_array_add(chosen, (void *)scenario_named("script", NULL));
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
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    PostgresTargetOptions options = {.scenarios = chosen, .segment_size = 1 << 20};
    if (!cli_parse(invocation, error) || !campaign_flags_resolve(&flags, &postgres_target, error) ||
        !recording_flags_resolve(&recording, &options.recording, error) ||
        !cli_settings(settings, error) ||
        !cli_segment_size(size, 1 << 20, &options.segment_size, error) ||
        !are_builds(bindirs, error))
        return STATUS_ERROR;
    g_autoptr(Script) script = script_path ? script_load(script_path, error) : NULL;
    if ((script_path && !script) || !choose_scenarios(chosen, script, list, error))
        return STATUS_ERROR;
    options.bindirs = bindirs;
    options.script = script;
    options.settings = settings;
    options.recording.faults = recording.faults; /* even if empty: scenarios add stalls */
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    if (!results || !study_run(&flags.study, &options, results, error))
        return STATUS_ERROR;
    print_matrix(&flags.study, invocation->format);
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
