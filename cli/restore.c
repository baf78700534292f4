#include "cli/cli.h"
#include "fs/record/stale.h"

static Status run(Invocation *invocation, GError **error)
{
    return status_of(cli_parse(invocation, error) &&
                     stale_restore(invocation->arguments[0], invocation->arguments[1], error));
}

const Command restore_command = {
    .name = "restore",
    .usage = "DIR [TRACE]",
    .summary = "After a recorder was killed, put what the workload wrote into DIR",
    .details = "DIR remembers its trace; give TRACE only if that has moved. All else in DIR is "
               "removed.\n\n"
               "Example:\n"
               "  powercut restore data/pg_wal\n",
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run,
};
