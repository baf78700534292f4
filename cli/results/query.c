#include "cli/cli.h"
#include "cli/results/summary.h"

static Status run(Invocation *invocation, GError **error)
{
    cli_add_db(invocation);
    cli_add_format(invocation);
    g_autoptr(Results) results =
        cli_parse(invocation, error) ? results_open(invocation->db, RESULTS_EXISTING, error) : NULL;
    if (!results)
        return STATUS_ERROR;
    if (invocation->arguments[0])
        return status_of(
            results_print(results, invocation->arguments[0], invocation->format, NULL, error));
    return status_of(print_overview(results, invocation->format, error));
}

const Command query_command = {
    .name = "query",
    .usage = "[SQL]",
    .summary = "Read the results; without SQL, sum up the campaigns",
    .details =
        "Views:\n"
        "  campaigns   id, started, workload, policy, model, seed, operations, syncs, states,\n"
        "              checker_runs, failed, exhaustive, seconds, complete_to\n"
        "  outcomes    id, campaign, cut, digest, verdict, finding, output, trace, parent, "
        "symptom\n"
        "  findings    id, campaign, kind, summary, states, symptom, confirmed\n"
        "  gaps        campaign, gap\n"
        "  triage      finding, place, harm, filesystems\n"
        "  operations  campaign, trace, seq, pid, op, path, new_path, offset, length, process, "
        "ack\n"
        "  lost        outcome, seq, op, path, new_path\n\n"
        "Example:\n"
        "  powercut query 'SELECT kind, op, path FROM findings JOIN lost ON outcome = id'\n",
    .max_arguments = 1,
    .run = run,
};
