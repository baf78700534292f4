/* A small process in a mount namespace of its own, where a FUSE mount covers one directory. It
 * runs a shell command there on request, and ends whatever the command leaves running. It ends
 * itself, with all of those, when powercut goes, even by kill -9. */
#pragma once

#include "util/file.h"

typedef struct {
    pid_t pid;
    Fd socket; /* readable when a run has ended */
    Fd output; /* the command's standard output and error; never blocks */
} Launcher;

/* `device` gets the /dev/fuse to serve. */
bool launcher_start(Launcher *launcher, const char *directory, const char *command, Fd *device,
                    GError **error);
/* The device must be closed first, or a process that waits for it might never end. */
void launcher_stop(Launcher *launcher);

/* After launcher_run, launcher_collect is due once. */
void launcher_run(const Launcher *launcher);
void launcher_kill(const Launcher *launcher);
bool launcher_collect(const Launcher *launcher, int *wait_status, GError **error);
