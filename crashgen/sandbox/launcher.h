/* A small process in namespaces of its own, where FUSE mounts cover some directories. It runs a
 * shell command there on request, and ends whatever the command leaves running. It ends itself,
 * with all of those, when powercut goes, even by kill -9. */
#pragma once

#include "util/file.h"

/* How long a signal waits for processes that have been killed. */
enum { LAUNCHER_GRACE_MILLISECONDS = 2000 };

typedef struct {
    const char *const *directories; /* resolved, and ended by NULL; the first is $POWERCUT_DIR */
    const char *command;
    const char *helper; /* as in SandboxOptions */
    bool shares_network;
    bool has_roots_rights; /* in the directories, even for an ordinary user */
} LauncherOptions;

typedef struct {
    pid_t pid;
    Fd socket;           /* readable when there is an event */
    Fd output;           /* the command's standard output and error; never blocks */
    bool knows_one_user; /* no other user or group exists in its user namespace */
} Launcher;

/* Whether the kernel does, in the directories. A real root has its rights anyway, and may drop
 * them. */
static inline bool launcher_checks_permissions(bool has_roots_rights, bool knows_one_user)
{
    return !has_roots_rights || !knows_one_user;
}

#define LAUNCHER_NONE ((Launcher){.pid = -1, .socket = -1, .output = -1})

/* `devices` gets a /dev/fuse to serve for each directory, and one more for OUTSIDE_PATH. Those that
 * it got are the caller's to close, also on an error. */
bool launcher_start(Launcher *launcher, const LauncherOptions *options, Fd *devices,
                    GError **error);
/* The devices must be closed first, or a process that waits for one might never end. */
void launcher_stop(Launcher *launcher);

/* Events follow, up to LAUNCHER_ENDED. Only a helper heeds `allowed`. */
void launcher_run(const Launcher *launcher, GTimeSpan allowed);
void launcher_kill(const Launcher *launcher);
/* For the rest of the run, shows at `path` what lies at that path below OUTSIDE_PATH. False if it
 * cannot be asked now. */
bool launcher_cover(const Launcher *launcher, const char *path);

typedef struct {
    enum {
        LAUNCHER_COVERED, /* the oldest launcher_cover is done; value: 0 or an errno */
        LAUNCHER_ENDING,  /* no more will be done, and no process may be kept waiting for one */
        LAUNCHER_ENDED,   /* value: the wait status */
    } kind;
    int value;
} LauncherEvent;

bool launcher_next_event(const Launcher *launcher, LauncherEvent *event, GError **error);
