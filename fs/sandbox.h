/* Runs one shell command again and again, each time on another tree at the same path. What the
 * command writes there is gone with its run. One thread uses a sandbox at a time. */
#pragma once

#include "fs/fs.h"

typedef struct Sandbox Sandbox;

typedef struct {
    int wait_status;
    bool has_timed_out;
    bool has_looked; /* it looked up or listed something other than the acks */
    GString *output; /* the beginning and the end of it */
} SandboxRun;

/* `directory` is resolved, and exists. */
Sandbox *sandbox_new(const char *directory, const char *command, GError **error);
void sandbox_free(Sandbox *sandbox);

/* `observe` hears of everything that the command reads. An interrupt is an error. */
bool sandbox_run(Sandbox *sandbox, const Tree *tree, GTimeSpan timeout, ReadObserver *observe,
                 void *observer, SandboxRun *run, GError **error);
