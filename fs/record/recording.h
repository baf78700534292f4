/* A recording: the filesystem mounted over real directories, and served by a thread of its own. */
#pragma once

#include "fs/recorder/recorder.h"
#include "trace/format/trace.h"

typedef struct {
    const char *directory;
    char **other_directories;    /* may be NULL */
    const char *trace_path;      /* NULL if the trace is wanted only from recording_finish */
    const char *spare_directory; /* for that trace meanwhile, if the user's state has no place; may
                                    be NULL */
    const char *workload;        /* a label */
    bool discard;                /* leave the directories as they were */
    GArray *faults;              /* of Fault; may be NULL */
    bool notes_stacks;
    bool holds_requests;  /* to bring out races */
    bool starts_workload; /* everything that writes is started with workload_start */
} RecordingOptions;

typedef struct Recording Recording;

Recording *recording_start(const RecordingOptions *options, GError **error);

/* Resolved, and valid until the recording is finished. */
const char *recording_directory(const Recording *recording);
Recorder *recording_recorder(const Recording *recording);
/* Whether workload_start is to watch the calls that FUSE does not pass on. */
bool recording_watches_calls(const Recording *recording);
/* Until a signal comes, or somebody else has unmounted a directory and nothing uses it any more. */
void recording_wait_for_end(Recording *recording);

/* Writes the directory back, unmounts and frees. `trace`, unless NULL, gets what was recorded. */
bool recording_finish(Recording *recording, Trace **trace, GError **error);
