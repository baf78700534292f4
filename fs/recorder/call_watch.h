/* FUSE never passes on sync, syncfs or sync_file_range, so a seccomp filter hands them to us. */
#pragma once

#include "fs/recorder/recorder.h"

typedef struct CallWatch CallWatch;

/* Not if seccomp is off, or another program is listening. */
bool call_watch_is_possible(void);

/* Calls `start` on a thread that has the filter on: the processes that it starts are watched. */
CallWatch *call_watch_new(void (*start)(void *context), void *context);
/* Records their calls from now on. */
void call_watch_attach(CallWatch *watch, Recorder *recorder);
void call_watch_free(CallWatch *watch);
