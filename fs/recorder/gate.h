/* Puts off a request until all that came before it is in the trace: stores to mapped pages, which
 * the kernel sends only when it is asked to, and a sync that only the canary has told of. Guarded
 * by the backend's mutex, unless noted. */
#pragma once

#include "fs/fuse/fs.h"
#include "fs/recorder/mappings.h"

typedef struct Gate Gate;

typedef struct {
    Backend *backend;
    const GArray *volumes; /* of Mounted */
    Mappings *mappings;
    void (*synced)(void *context, Ino volume);
    void (*missed)(void *context, const char *sentence);
    void *context;
} GateOwner;

Gate *gate_new(GateOwner owner);
/* Once the volumes are mounted. Without the mutex, and not on the serving thread. */
void gate_start_canary(Gate *gate);
/* Lets go of the mounts; from then on nothing is put off. */
void gate_open(Gate *gate);
/* Waits until it has let go. Without the mutex, and while the server runs or is disconnected. */
void gate_wait(Gate *gate);
void gate_free(Gate *gate);

/* True if it has kept the request. */
bool gate_take(Gate *gate, const Arrival *arrival);
void gate_canary_written(Gate *gate, guint volume);

/* Does what is due. `is_drained` says that every volume has been read dry since the last call. */
void gate_advance(Gate *gate, bool is_drained);
/* The milliseconds until that is due again, unless gate_fd becomes readable first; -1 for never. */
int gate_patience(const Gate *gate);
Fd gate_fd(const Gate *gate);
