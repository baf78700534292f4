/* The backend that records: it notes who did each operation and from where, sees to it that stores
 * to mapped pages come in their place, works out what each sync covers, and injects faults. */
#pragma once

#include "fs/fuse/fs.h"
#include "fs/recorder/faults.h"

typedef struct Recorder Recorder;

typedef struct {
    GArray *faults; /* of Fault; may be NULL */
    bool notes_stacks;
    bool holds_requests; /* see holds.h */
} RecorderOptions;

/* It is freed with its backend. */
Recorder *recorder_new(Fd storage, const RecorderOptions *options);
Backend *recorder_backend(Recorder *recorder);
/* NULL if it was given no faults. */
Injector *recorder_injector(const Recorder *recorder);

/* Once it is mounted, and before it is served. The texts are copied, and `device` is looked up. */
void recorder_add_volume(Recorder *recorder, Mounted volume);
/* Of Mounted. */
const GArray *recorder_volumes(const Recorder *recorder);
/* Sees sync and syncfs by a canary, where no filter can. Before the volumes are served. */
void recorder_start_canary(Recorder *recorder);

/* For the hooks of its filesystems, so with the mutex held. */
bool recorder_defer(Recorder *recorder, const Arrival *arrival);
void recorder_canary_written(Recorder *recorder, Ino volume);

/* The rest take the mutex. */

/* What the serving thread is to wait for, beside the next request. */
typedef struct {
    Fd fd;        /* or -1 */
    int patience; /* in milliseconds, or -1 */
} Wakeup;

/* Handles the requests that were put off and whose time has come. `is_drained` says that every
 * volume has been read dry since the last call. */
Wakeup recorder_advance(Recorder *recorder, bool is_drained);

/* For an operation that does not come through the filesystem. Returns 0 or an errno. It needs the
 * server, so it is not for the serving thread. */
int recorder_commit(Recorder *recorder, Op op);
void recorder_note_gap(Recorder *recorder, GapKind kind, const char *sentence);
/* Forgets the threads seen so far, as another trace begins. */
void recorder_restart(Recorder *recorder);
/* Ends the stalls and holds, now and to come. */
void recorder_stop_holding(Recorder *recorder);

/* Answers all that was put off, and lets go of the mounts. It needs the server, or that the
 * filesystems are disconnected. */
void recorder_release_mounts(Recorder *recorder);
/* Has the kernel send the pages that are still dirty. It needs the server. */
void recorder_collect_pages(const Recorder *recorder);
/* After those, and once nothing is served any more: answers the last requests, which must be done
 * before their filesystem is freed. */
void recorder_drain(Recorder *recorder);
/* Adds the call stacks to the trace. */
void recorder_name_sites(Recorder *recorder);
