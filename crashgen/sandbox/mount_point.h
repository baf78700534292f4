/* A directory to mount a state on. The trace may have outlived its own, or come from another
 * machine. For a process that has a mount namespace of its own. */
#pragma once

#include "util/file.h"

typedef struct MountPoint MountPoint;

/* `path` is resolved. */
MountPoint *mount_point_provide(const char *path, GError **error);
/* Unmounts what is on it, and removes what was made for it, unless another campaign uses that. */
void mount_point_release(MountPoint *point);
