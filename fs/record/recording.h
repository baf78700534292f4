/* A recording: the filesystem mounted over a real directory, and served by a thread of its own. */
#pragma once

#include "fs/recorder/recorder.h"
#include "trace/format/trace.h"

typedef struct {
    const char *directory;
    const char *trace_path;      /* NULL if the trace is wanted only from recording_finish */
    const char *spare_directory; /* for that trace meanwhile, if the user's state has no place; may
                                    be NULL */
    const char *workload;        /* a label */
    bool discard;                /* leave the directory as it was */
    GArray *faults;              /* of Fault; may be NULL */
    bool notes_stacks;
    bool sees_sync; /* everything that writes is started with workload_start */
} RecordingOptions;

typedef struct Recording Recording;

Recording *recording_start(const RecordingOptions *options, GError **error);

/* Resolved, and valid until the recording is finished. */
const char *recording_directory(const Recording *recording);
Recorder *recording_recorder(const Recording *recording);
/* Readable once somebody else has unmounted the directory. */
Fd recording_unmounted_fd(const Recording *recording);
/* Of the directory under the mount. */
dev_t recording_real_device(const Recording *recording);

/* Writes the directory back, unmounts and frees. `trace`, unless NULL, gets what was recorded. */
bool recording_finish(Recording *recording, Trace **trace, GError **error);
