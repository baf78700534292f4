/* What recorder.c and syncs.c share. Functions want the backend's mutex held, unless noted. */
#pragma once

#include "fs/process/actors.h"
#include "fs/recorder/gate.h"
#include "fs/recorder/holds.h"
#include "fs/recorder/recorder.h"
#include "fs/stacks/stacks.h"

#define LOCK(recorder) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(recorder)->backend.mutex)

struct Recorder {
    Backend backend;
    GArray *volumes;             /* of Mounted */
    int64_t growth[MAX_VOLUMES]; /* of each, in bytes on the disk */
    Actors *actors;
    Stacks *stacks;     /* NULL unless they are noted */
    Injector *injector; /* NULL without faults */
    Holds *holds;       /* NULL if it holds nothing */
    Mappings *mappings;
    Gate *gate;
    GHashTable *synced_writes; /* by thread: a SyncedWrite */
    uint32_t unsynced_direct;  /* the thread whose direct one awaits its sync, or 0 */
    Op last_truncate;          /* if it is the latest change; else zeros */
    GHashTable *gaps;          /* sentence to GapKind */
    GHashTable *refusals;      /* those that were said aloud */
    GThreadPool *inspector;    /* of WaitingSync */
    GMutex rings_mutex;
    GHashTable *ring_positions;
};

void recorder_add_gap(Recorder *recorder, GapKind kind, const char *sentence);
guint recorder_volume_index(const Recorder *recorder, Ino ino);
const Mounted *recorder_volume_at(const Recorder *recorder, guint index);
/* These return 0 or an errno. */
int recorder_name_actor(Recorder *recorder, uint32_t pid, int64_t now);
int recorder_append(Recorder *recorder, Op *op, Origin origin);
/* As recorder_append, but after any sync that is owed. */
int syncs_record(Recorder *recorder, Op *op, Origin origin);

int syncs_on_change(Backend *backend, Op *op, Origin origin);
void syncs_on_sync(Backend *backend, Op op, Reply *reply);
void syncs_end_direct_write(Recorder *recorder);
/* For the inspector's threads, which take the mutex themselves. */
void syncs_inspect(void *waiting_sync, void *context);
