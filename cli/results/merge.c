#include "cli/cli.h"
#include "cli/results/summary.h"

static Status run(Invocation *invocation, GError **error)
{
    cli_add_db(invocation);
    cli_add_format(invocation);
    if (!cli_parse(invocation, error))
        return STATUS_ERROR;
    /* All or none of them, as far as that can be told beforehand. */
    for (char **path = invocation->arguments; *path; path++) {
        g_autoptr(Results) source = results_open(*path, RESULTS_EXISTING, error);
        if (!source)
            return STATUS_ERROR;
    }
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    for (char **path = invocation->arguments; results && *path; path++)
        if (!results_merge(results, *path, error))
            return STATUS_ERROR;
    return status_of(results && print_overview(results, invocation->format, error));
}

const Command merge_command = {
    .name = "merge",
    .usage = "DB...",
    .summary = "Add other result files to this one",
    .details =
        "The shards of a campaign become one campaign, and findings with one cause become one.\n"
        "Shards that were run again become another campaign.\n"
        "Merging a file again changes nothing. It exits with 0 once it has merged.\n\n"
        "Example:\n"
        "  powercut merge shard-*.db --db all.db\n",
    .min_arguments = 1,
    .max_arguments = G_MAXINT,
    .run = run,
};
