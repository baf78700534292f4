/* A subject on a real filesystem. What is recorded and crashed is then a directory with the
 * filesystem's image, whose writes and syncs are the disk's writes and flushes. */
#pragma once

#include "crashgen/subject/subject.h"
#include "trace/disk/volume.h"

/* In the private /dev/shm, so that it is the same path in every run and on every machine. */
#define NATIVE_MOUNT_POINT "/dev/shm/.powercut-disk"
#define NATIVE_DIRECTORY NATIVE_MOUNT_POINT "/data"

bool native_format(const VolumeOptions *volume, const char *directory, GError **error);

/* Whether several copies of one image can be mounted at a time. */
bool native_allows_many(const VolumeOptions *volume);

/* Mounts the image in `directory`, in a new mount namespace. It is unmounted by the end of this
 * process and its children. */
bool native_mount(const Subject *subject, const char *directory, GError **error);

/* Between these two, NATIVE_DIRECTORY shows a copy in memory, and the disk is left alone. */
bool native_cover_with_copy(GError **error);
void native_uncover(void);
