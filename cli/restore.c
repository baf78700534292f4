#include "fs/writeback/restore.h"
#include "cli/cli.h"

static Status run(Invocation *invocation, GError **error)
{
    return status_of(cli_parse(invocation, error) &&
                     restore_directory(invocation->arguments[0], invocation->arguments[1], error));
}

const Command restore_command = {
    .name = "restore",
    .usage = "DIR [TRACE]",
    .summary = "After a recorder was killed, put what the workload wrote into DIR",
    .details =
        "DIR remembers its trace; give TRACE only if that has moved. Only what the workload did "
        "is\n"
        "applied. Where DIR has changed since, both versions are kept, and you are told where.\n\n"
        "Example:\n"
        "  powercut restore data/pg_wal\n",
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run,
};
