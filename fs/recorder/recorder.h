/* The backend that records: it notes who did each operation and from where, works out what each
 * sync covers, and injects faults. */
#pragma once

#include "fs/fuse/backend.h"
#include "fs/recorder/faults.h"

typedef struct Recorder Recorder;

typedef struct {
    GArray *faults; /* of Fault; may be NULL */
    bool notes_stacks;
} RecorderOptions;

/* It is freed with its backend. */
Recorder *recorder_new(Fd storage, const RecorderOptions *options);
Backend *recorder_backend(Recorder *recorder);
/* Before it is served: the free space shown is that of this directory, which holds the tree now. */
void recorder_measure_against(Recorder *recorder, Fd real);

/* These take the mutex. */
/* For an operation that does not come through the filesystem. Returns 0 or an errno. */
int recorder_commit(Recorder *recorder, Op op);
/* Forgets the threads and mappings seen so far, as another trace begins. */
void recorder_restart(Recorder *recorder);
/* Writes the end of the trace. */
void recorder_finish(Recorder *recorder);

/* Ends the stalls, now and to come. */
void recorder_stop_holding(Recorder *recorder);
/* Answers the requests that are being held, which must be done before their filesystem is freed. */
void recorder_drain(Recorder *recorder);
/* NULL if it was given no faults. */
Injector *recorder_injector(const Recorder *recorder);
