#include "cli/cli.h"
#include "cli/results/summary.h"

static Status run(Invocation *invocation, GError **error)
{
    gboolean full = false;
    ADD_OPTIONS(invocation,
                FLAG_OPTION("full", &full, "All of the checker's output and of the differences"));
    cli_add_db(invocation);
    g_autoptr(Reconstruction) rebuilt =
        cli_parse(invocation, error)
            ? load_typed_outcome(invocation->db, invocation->arguments[0], error)
            : NULL;
    if (rebuilt)
        print_explanation(rebuilt, invocation->db, full);
    return status_of(rebuilt != NULL);
}

const Command show_command = {
    .name = "show",
    .usage = "ID",
    .summary = "Explain an outcome",
    .details = "A finding's ID is that of its example.\n\n"
               "Example:\n"
               "  powercut show 17\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
