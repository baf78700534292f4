#include "cli/campaigns/campaign_options.h"
#include "cli/recording_options.h"
#include "util/text.h"

/* A results file that cannot be used is better found before the workload runs. */
static bool probe_results(const char *db, const char *directory, GError **error)
{
    g_autofree char *path = path_resolve(db);
    g_autofree char *recorded = path_resolve(directory);
    if (path_is_within(path, recorded) && access(path, F_OK) != 0)
        return true; /* the workload would find it among its files */
    g_autoptr(Results) results = results_open(db, RESULTS_CREATE, error);
    return results != NULL;
}

/* `*trace` stays NULL if the workload is to be run. */
static bool find_recording(const Invocation *invocation, const CampaignFlags *flags, Trace **trace,
                           GError **error)
{
    if (!flags->resume || access(invocation->db, F_OK) != 0)
        return true;
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    g_autofree char *workload = text_shell_command(invocation->workload);
    g_autofree char *directory = path_resolve(invocation->arguments[0]);
    return results && results_find_recording(results, workload, directory,
                                             &flags->study.options.checker, trace, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(RecordingFlags) recording = {0};
    g_auto(CampaignFlags) campaign = {0};
    recording_flags_add(&recording, invocation);
    campaign_flags_add_checker(&campaign, invocation);
    campaign_flags_add(&campaign, invocation);
    g_autoptr(Trace) trace = NULL;
    if (!cli_parse(invocation, error) || !campaign_flags_resolve(&campaign, &trace_target, error) ||
        !probe_results(invocation->db, invocation->arguments[0], error) ||
        !find_recording(invocation, &campaign, &trace, error) ||
        (!trace && !record_workload(invocation, &recording, &trace, error)))
        return STATUS_ERROR;
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    return results ? check_trace(&campaign, invocation, results, trace, error) : STATUS_ERROR;
}

const Command run_command = {
    .name = "run",
    .usage = "DIR... (--check COMMAND | --check-wal) -- COMMAND...",
    .summary = "Record a command, then run a crash campaign on it",
    .details = "The trace is kept in the results, and with -o also as a file. The default model is "
               "posix.\n\n"
               "Example:\n"
               "  powercut run d --check 'test -s d/f || gzip -t d/f.gz' -- gzip d/f\n",
    .min_arguments = 1,
    .max_arguments = G_MAXINT,
    .takes_workload = true,
    .run = run,
};
