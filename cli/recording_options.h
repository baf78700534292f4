/* The options of the commands that record, and the recording of a command. */
#pragma once

#include "cli/cli.h"
#include "fs/record/recording.h"

typedef struct {
    char *output;
    char **stalls, **failures;
    gboolean discard, stacks, no_holds;
    GArray *faults; /* from recording_flags_resolve */
} RecordingFlags;

void recording_flags_add(RecordingFlags *flags, Invocation *invocation);
/* Only --stall, --fail and --stacks. */
void recording_flags_add_probes(RecordingFlags *flags, Invocation *invocation);
bool recording_flags_resolve(RecordingFlags *flags, RecordingOptions *options, GError **error);
void recording_flags_clear(RecordingFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordingFlags, recording_flags_clear)

bool recording_flags_require_output(const RecordingFlags *flags, GError **error);

/* In the invocation's arguments. */
Recording *start_recording(const Invocation *invocation, RecordingFlags *flags, GError **error);
/* Records the invocation's workload, which must exit with 0. `trace` may be NULL. */
bool record_workload(const Invocation *invocation, RecordingFlags *flags, Trace **trace,
                     GError **error);
