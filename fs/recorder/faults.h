/* Making a workload's operations wait or fail. Guarded by the backend's mutex, unless noted. */
#pragma once

#include "fs/recorder/mounted.h"
#include "trace/format/op.h"
#include "util/error.h"

typedef struct {
    OpKind kind;
    char *glob;     /* for the path relative to the directory; of a link or rename, the new one */
    GTimeSpan hold; /* a stall: how long the thread's next open is held */
    uint64_t nth;   /* or a failure: which matching operation it hits */
    int error;
    bool is_short; /* half of the write lands, and the error is for the thread's next one */
    uint64_t matches;
} Fault;

/* A list that owns its globs. */
GArray *faults_new(void);
bool faults_add_stall(GArray *faults, const char *op_glob_duration, GError **error);
bool faults_add_failure(GArray *faults, const char *op_glob_n_errno, GError **error);
bool faults_have_failures(const GArray *faults);

typedef struct Injector Injector;

/* It counts matches in `faults`, which may change while it runs. */
Injector *injector_new(GArray *faults);
/* Lets the held go, and says which faults never struck. */
void injector_free(Injector *injector);

/* Before an operation is applied: the errno that it must fail with, or 0. A write may be
 * made shorter. `volume` is its own. */
int injector_meet(Injector *injector, const Tree *tree, const Mounted *volume, Op *op);

/* If a stall is due for the thread, calls `resume` after it, on another thread, and is true. */
bool injector_hold(Injector *injector, uint32_t thread, void (*resume)(void *), void *context);
/* These need no lock. */
unsigned injector_held_count(Injector *injector);
void injector_release(Injector *injector);
/* Releases, and holds the last thread again at its next open. */
void injector_step(Injector *injector);

/* Releases, and holds no more. */
void injector_stop_holding(Injector *injector);
