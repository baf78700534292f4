/* Runs one shell command again and again, each time on another tree at the same path. What the
 * command writes there is gone with its run. One thread uses a sandbox at a time. */
#pragma once

#include "fs/fuse/fs.h"
#include "trace/format/trace.h"

typedef struct Sandbox Sandbox;

/* A helper keeps the time itself, so that it can still tell how far it got. Its second argument is
 * the timeout in microseconds, and this is its exit status if that ran out. */
enum { HELPER_TIMED_OUT = 124 };

typedef struct {
    int wait_status;
    GTimeSpan duration;
    bool has_timed_out;
    bool has_looked; /* it looked up or listed something other than the acks */
    bool is_trial;   /* it was not told the truth about a link, so the next run must repeat it */
    GString *output; /* the beginning and the end of it */
} SandboxRun;

typedef struct {
    const char *directory; /* of the first volume; resolved, and it need not exist */
    const char *command;
    const char *helper;  /* NULL, or the name of one that gets `command` in place of the shell */
    const Trace *trace;  /* that the trees come from: it tells whose files they are */
    bool is_recorded;    /* every run leaves a whole trace */
    bool shares_network; /* the machine's, in place of a loopback for each run */
} SandboxOptions;

/* It keeps no pointer into `options`. */
Sandbox *sandbox_new(const SandboxOptions *options, GError **error);
void sandbox_free(Sandbox *sandbox);

/* Whether the kernel then asks for a directory's status before each lookup in it, unless it has
 * kept that. */
bool sandbox_checks_permissions(const Sandbox *sandbox);

typedef struct {
    ReadObserver *observe;     /* hears of everything that the command reads */
    ReadWithholder *withholds; /* may be NULL */
    void *context;
} Onlooker;

/* An interrupt is an error. After an error the sandbox can only be freed. */
bool sandbox_run(Sandbox *sandbox, const Tree *tree, GTimeSpan timeout, Onlooker onlooker,
                 SandboxRun *run, GError **error);

/* The trace of the last run, which was on `tree`. `identity` tells that tree from others. */
Trace *sandbox_trace(Sandbox *sandbox, const Tree *tree, const char *identity, GError **error);
