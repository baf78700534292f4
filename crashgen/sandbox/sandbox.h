/* Runs one shell command again and again, each time on another tree at the same path. What the
 * command writes there is gone with its run. One thread uses a sandbox at a time. */
#pragma once

#include "fs/fuse/fs.h"
#include "trace/format/trace.h"

typedef struct Sandbox Sandbox;

typedef struct {
    int wait_status;
    bool has_timed_out;
    bool has_looked; /* it looked up or listed something other than the acks */
    GString *output; /* the beginning and the end of it */
} SandboxRun;

/* `directory` is resolved, and exists. With `is_recorded`, every run leaves a whole trace. */
Sandbox *sandbox_new(const char *directory, const char *command, bool is_recorded, GError **error);
void sandbox_free(Sandbox *sandbox);

/* `observe` hears of everything that the command reads. An interrupt is an error. */
bool sandbox_run(Sandbox *sandbox, const Tree *tree, GTimeSpan timeout, ReadObserver *observe,
                 void *observer, SandboxRun *run, GError **error);

/* The trace of the last run, which was on `tree`. `identity` tells that tree from others. */
Trace *sandbox_trace(Sandbox *sandbox, const Tree *tree, const char *identity, GError **error);
