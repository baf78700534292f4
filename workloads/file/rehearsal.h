/* The run of a target file with no crash. It gives the trace and the expected dumps, shows the
 * file's mistakes, and measures what one recovery costs. */
#pragma once

#include "fs/record/recording.h"
#include "trace/disk/volume.h"
#include "util/scratch.h"
#include "workloads/file/target_file.h"

typedef struct {
    RecordingOptions recording; /* but for the directory and the label */
    VolumeOptions native;       /* its type is NULL for a run on powercut's own filesystem */
    GTimeSpan timeout;          /* 0 if the user gave none */
    bool shares_network;
} RehearsalOptions;

typedef struct {
    Trace *trace;
    GTimeSpan time, cpu; /* of the recovery from the final state */
    uint64_t memory;
} Rehearsal;

/* Completes the file's subject. */
bool rehearse(TargetFile *file, const RehearsalOptions *options, const Scratch *scratch,
              Rehearsal *rehearsal, GError **error);
