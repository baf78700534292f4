#include "cli/recording_options.h"

static Status run(Invocation *invocation, GError **error)
{
    g_auto(RecordingFlags) flags = {0};
    recording_flags_add(&flags, invocation);
    return status_of(cli_parse(invocation, error) &&
                     recording_flags_require_output(&flags, error) &&
                     record_workload(invocation, &flags, NULL, error));
}

const Command record_command = {
    .name = "record",
    .usage = "DIR... -o TRACE -- COMMAND...",
    .summary = "Record DIR for as long as COMMAND runs",
    .details = "COMMAND states a promise by appending a line to $POWERCUT_ACKS.\n\n"
               "Example:\n"
               "  powercut record d -o save.trace -- sh -c 'echo new > d/f; echo saved >> "
               "\"$POWERCUT_ACKS\"'\n",
    .min_arguments = 1,
    .max_arguments = G_MAXINT,
    .takes_workload = true,
    .run = run,
};
