#include <stdio.h>

#include "cli/campaigns/campaign_options.h"
#include "cli/campaigns/matrix.h"
#include "cli/recording_options.h"
#include "cli/workloads/wal_options.h"
#include "util/array.h"
#include "util/text.h"
#include "workloads/postgres/scenarios/scenario.h"

/* For each of some two dozen scenarios. */
enum { DEFAULT_STATES = 250 };

static bool choose_scenarios(GPtrArray *chosen, const Script *script, const char *list,
                             GError **error)
{
    g_auto(GStrv) names = cli_list("--scenario", list ?: (script ? "script" : "all"), error);
    for (char **name = names; name && *name; name++) {
        if (strcmp(*name, "script") == 0 && !script)
            return fail(error, "the scenario script needs --script FILE");
        if (!scenarios_choose(chosen, *name, error))
            return false;
    }
    return names && (!script || scenarios_choose(chosen, "script", error));
}

/* Those models would report the name of every new relation file. */
static bool doubts_relation_names(const Study *study)
{
    ARRAY_EACH (const Source, source, study->sources)
        if (g_strv_contains(WORDS("posix", "strict"), source->name))
            return true;
    return false;
}

static bool are_builds(char **bindirs, GError **error)
{
    for (char **bindir = bindirs; bindir && *bindir; bindir++) {
        g_autofree char *found = postgres_find_bindir(*bindir, error);
        g_autofree char *version = found ? postgres_version(found, error) : NULL;
        if (!version)
            return false;
    }
    return true;
}

static bool put_first(const char *baseline, const CampaignFlags *flags, char ***bindirs,
                      GError **error)
{
    if (flags->resume)
        return fail(error,
                    "--baseline takes no --resume: a comparison needs both builds searched alike");
    g_autofree char *installed = *bindirs ? NULL : postgres_find_bindir(NULL, error);
    if (!*bindirs && !installed)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, baseline);
    g_strv_builder_addv(builder,
                        *bindirs ? (const char **)*bindirs : (const char *[]){installed, NULL});
    g_strfreev(*bindirs);
    *bindirs = g_strv_builder_end(builder);
    return true;
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    g_auto(RecordingFlags) recording = {0};
    g_auto(GStrv) bindirs = NULL;
    g_auto(GStrv) settings = NULL;
    g_autofree char *list = NULL, *script_path = NULL, *size = NULL, *baseline = NULL;
    ADD_OPTIONS(
        invocation,
        REPEATED_OPTION("bindir", &bindirs, "DIR",
                        "A build to test; repeat it to compare (the installed one)"),
        TEXT_OPTION("baseline", 0, &baseline, "DIR",
                    "The build before the change; only a finding that it lacks is a failure"),
        TEXT_OPTION("scenario", 0, &list, "LIST",
                    "Scenarios, or the groups wal, relations, cluster, replication (all)"),
        REPEATED_OPTION("set", &settings, "NAME=VALUE", "A setting of the server"),
        TEXT_OPTION("script", 0, &script_path, "FILE", "Your own SQL, as a scenario"),
        TEXT_OPTION("segment-size", 0, &size, "BYTES", "A power of two (1MiB)"));
    recording_flags_add_probes(&recording, invocation);
    campaign_flags_add(&flags, invocation);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    PostgresTargetOptions options = {.scenarios = chosen, .segment_size = 1 << 20};
    if (!cli_parse(invocation, error) ||
        (baseline && !put_first(baseline, &flags, &bindirs, error)) ||
        !campaign_flags_resolve(&flags, baseline ? &postgres_comparison_target : &postgres_target,
                                error) ||
        !recording_flags_resolve(&recording, &options.recording, error) ||
        !cli_settings(settings, error) ||
        !cli_segment_size(size, 1 << 20, &options.segment_size, error) ||
        !are_builds(bindirs, error))
        return STATUS_ERROR;
    g_autoptr(Script) script = script_path ? script_load(script_path, error) : NULL;
    if ((script_path && !script) || !choose_scenarios(chosen, script, list, error))
        return STATUS_ERROR;
    if (script && doubts_relation_names(&flags.study))
        script_start_after_creates(script);
    if (!flags.states && !flags.losses && chosen->len > 1)
        flags.study.options.states = DEFAULT_STATES;
    options.bindirs = bindirs;
    options.script = script;
    options.settings = settings;
    options.recording.faults = recording.faults; /* even if empty: scenarios add stalls */
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    if (!results || !study_run(&flags.study, &options, results, error))
        return STATUS_ERROR;
    print_matrix(&flags.study, invocation->format);
    if (baseline && invocation->format == FORMAT_TABLE)
        printf("%u finding%s that the baseline lacks.\n", flags.study.new_findings,
               plural(flags.study.new_findings));
    return campaigns_conclude(&flags, invocation, results, error);
}

const Command postgres_command = {
    .name = "postgres",
    .usage = "",
    .summary = "Run crash campaigns on a real PostgreSQL, with its own recovery",
    .details = "It makes a throwaway cluster for each build, and changes nothing in the server. As "
               "root it\n"
               "runs the server as the user postgres, or nobody. The default model is postgres.\n"
               "With several scenarios, each gets 250 states.\n\n"
               "Example:\n"
               "  powercut postgres --baseline old/bin --bindir new/bin\n"
               "  powercut postgres --scenario torn-pages --set full_page_writes=off\n",
    .run = run,
};
