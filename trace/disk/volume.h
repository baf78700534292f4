/* A real filesystem in an image file. Its mount is attached to no path and its loop device clears
 * itself, so both go with their last descriptor, however the process ends. */
#pragma once

#include "util/file.h"

typedef struct {
    const char *type;          /* ext4, xfs or btrfs */
    const char *mkfs_options;  /* as for a shell; may be NULL */
    const char *mount_options; /* with commas between; may be NULL */
} VolumeOptions;

/* Says exactly what is missing. */
bool volume_is_possible(const VolumeOptions *options, GError **error);

bool volume_format(const VolumeOptions *options, const char *image, uint64_t size, GError **error);

/* The root directory of the mounted image. Mounting replays the journal. */
Fd volume_mount(const VolumeOptions *options, Fd image, GError **error);
/* The same at a path, in a mount namespace of the caller's own, with which it goes. */
bool volume_attach(const VolumeOptions *options, Fd image, const char *path, GError **error);
