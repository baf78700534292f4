#include "cli/recording_options.h"

#include "fs/fuse/fs.h"
#include "fs/record/workload.h"
#include "util/interrupt.h"
#include "util/process.h"
#include "util/text.h"

void recording_flags_add(RecordingFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(invocation,
                TEXT_OPTION("output", 'o', &flags->output, "TRACE", "Where to write the trace"),
                FLAG_OPTION("discard", &flags->discard, "Leave DIR as it was"),
                FLAG_OPTION("no-holds", &flags->no_holds, "Delay no request to bring out races"));
    recording_flags_add_probes(flags, invocation);
}

void recording_flags_add_probes(RecordingFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(invocation,
                REPEATED_OPTION("stall", &flags->stalls, "OP:GLOB:DURATION",
                                "After a thread does OP, hold its next open"),
                REPEATED_OPTION("fail", &flags->failures, "OP:GLOB:N[:ERRNO|:short]",
                                "The Nth such operation fails (EIO)"),
                FLAG_OPTION("stacks", &flags->stacks, "Note the call stack of each operation"));
}

bool recording_flags_resolve(RecordingFlags *flags, RecordingOptions *options, GError **error)
{
    flags->faults = faults_new();
    for (char **stall = flags->stalls; stall && *stall; stall++)
        if (!cli_option(faults_add_stall(flags->faults, *stall, error), "--stall", error))
            return false;
    for (char **failure = flags->failures; failure && *failure; failure++)
        if (!cli_option(faults_add_failure(flags->faults, *failure, error), "--fail", error))
            return false;
    *options = (RecordingOptions){.trace_path = flags->output,
                                  .discard = flags->discard,
                                  .notes_stacks = flags->stacks,
                                  .faults = flags->faults->len ? flags->faults : NULL};
    return true;
}

void recording_flags_clear(RecordingFlags *flags)
{
    g_free(flags->output);
    g_strfreev(flags->stalls);
    g_strfreev(flags->failures);
    g_clear_pointer(&flags->faults, g_array_unref);
}

bool recording_flags_require_output(const RecordingFlags *flags, GError **error)
{
    return flags->output || fail(error, "say where to write the trace: -o TRACE");
}

Recording *start_recording(const Invocation *invocation, RecordingFlags *flags, GError **error)
{
    const char *directory = invocation->arguments[0];
    g_autofree char *label =
        text_shell_command(invocation->workload ?: (char *[]){"mount", (char *)directory, NULL});
    RecordingOptions options;
    if (!recording_flags_resolve(flags, &options, error))
        return NULL;
    options.directory = directory;
    g_autofree char *beside_results = g_path_get_dirname(invocation->db);
    options.spare_directory = beside_results;
    options.other_directories = invocation->arguments + 1;
    options.holds_requests = !flags->no_holds;
    options.workload = label;
    options.starts_workload = invocation->workload != NULL;
    /* A mount there may never answer, and until signals are caught they end that wait. */
    for (char **each = invocation->arguments; *each; each++)
        g_free(fs_resolve_mount_point(*each));
    interrupt_catch();
    return recording_start(&options, error);
}

static bool run_workload(Recording *recording, const Invocation *invocation, GError **error)
{
    /* JSON and CSV are for a program, which must get nothing else. */
    const Program program = {.command = invocation->workload,
                             .output_to_errors = invocation->format != FORMAT_TABLE};
    Workload *workload = workload_start(recording, program, error);
    if (!workload)
        return false;
    const int status = workload_wait(workload);
    g_autofree char *end = process_describe_end(status);
    if (interrupt_signal())
        return fail(error, "interrupted; the workload %s", end);
    return status == 0 || fail(error, "the workload %s", end);
}

bool record_workload(const Invocation *invocation, RecordingFlags *flags, Trace **trace,
                     GError **error)
{
    Recording *recording = start_recording(invocation, flags, error);
    if (!recording)
        return false;
    g_autoptr(GError) workload_error = NULL;
    const bool has_run = run_workload(recording, invocation, &workload_error);
    /* Our own failure comes first: it may be why the workload failed. */
    if (!recording_finish(recording, has_run ? trace : NULL, error))
        return false;
    return has_run || fail(error, "%s", workload_error->message);
}
