#include "cli/recording_options.h"

static Status run(Invocation *invocation, GError **error)
{
    g_auto(RecordingFlags) flags = {0};
    recording_flags_add(&flags, invocation);
    if (!cli_parse(invocation, error) || !recording_flags_require_output(&flags, error))
        return STATUS_ERROR;
    Recording *recording = start_recording(invocation, &flags, error);
    if (!recording)
        return STATUS_ERROR;
    note("recording %s until Ctrl-C, SIGTERM or unmount", recording_directory(recording));
    recording_wait_for_end(recording);
    return status_of(recording_finish(recording, NULL, error));
}

const Command mount_command = {
    .name = "mount",
    .usage = "DIR... -o TRACE",
    .summary = "Record everything done in DIR, until Ctrl-C, SIGTERM or unmount",
    .details =
        "What is in DIR at the start counts as durable. At the end DIR holds what was left.\n"
        "Start the program after the mount: files that it had open already bypass it.\n\n"
        "Example:\n"
        "  powercut mount data/pg_wal -o wal.trace\n",
    .min_arguments = 1,
    .max_arguments = G_MAXINT,
    .run = run,
};
