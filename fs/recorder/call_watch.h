/* FUSE never passes on sync or syncfs, and missing one gives false alarms, so a seccomp filter
 * hands them to us. */
#pragma once

#include "fs/recorder/recorder.h"

typedef struct SyncWatch SyncWatch;

/* Calls `start` on a thread that has the filter on: the processes that it starts are watched. */
SyncWatch *sync_watch_new(void (*start)(void *context), void *context);
/* Records their calls from now on. The filesystem is mounted at `path`, and hides a directory on
 * `real_device`: a syncfs of that would have covered it too. */
void sync_watch_attach(SyncWatch *watch, Recorder *recorder, const char *path, dev_t real_device);
void sync_watch_free(SyncWatch *watch);

/* Has the kernel send us the pages that were changed through mmap. Not for the serving thread. */
void fs_collect_mapped_pages(const char *path);
