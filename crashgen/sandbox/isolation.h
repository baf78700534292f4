/* Mounts, System V and POSIX IPC that belong to one run. They are the calling process's, and its
 * children inherit them. New ones are dear, so those that a run left as it found them stay. */
#pragma once

#include "util/file.h"

#define SHARED_MEMORY_PATH "/dev/shm"
/* Where a checker finds the copy of the real filesystem that links lead to. */
#define OUTSIDE_PATH SHARED_MEMORY_PATH "/.powercut-outside"

/* Enters a private mount namespace, within a user namespace if it takes that. */
bool isolation_leave_machine(GError **error);
/* Whether no other user exists in this process's user namespace. */
bool isolation_knows_one_user(void);
/* Makes OUTSIDE_PATH in this namespace. That hides the files in SHARED_MEMORY_PATH: if that is the
 * working directory, it is replaced with another path to the real one. */
bool isolation_make_outside_path(char **working_directory, GError **error);

typedef struct Isolation Isolation;

/* Every run is to start with the mounts as they are now. */
Isolation *isolation_new(GError **error);
/* Returns to those mounts. */
void isolation_free(Isolation *isolation);

/* After a run: whether the filesystem that was mounted on `path` is still there. */
bool isolation_keeps_mount(Isolation *isolation, const char *path);
/* After a run: does away with all that it left. */
bool isolation_refresh(Isolation *isolation, GError **error);
