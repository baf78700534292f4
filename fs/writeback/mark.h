/* While a directory is recorded, the real one under the mount holds a mark that names the trace. If
 * the recorder dies the mark stays, and says that the directory lacks the workload's writes. */
#pragma once

#include <sys/stat.h>

#include "trace/format/trace.h"

#define MARK_NAME RESERVED_PREFIX "recording"

/* These two return false with errno set. A crash during one leaves the mark or none; after it, that
 * is durable. `started` is the trace's. */
bool mark_set(Fd directory, const char *trace_path, int64_t started);
bool mark_remove(Fd directory);

/* Where the trace was; NULL if there is no mark. */
char *mark_trace_path(Fd directory);
/* Whether the mark was set for this very trace. Of format 1 that cannot be told, so it is false. */
bool mark_is_for(Fd directory, const Trace *trace);

/* A directory that is open to powercut's own names for a moment. Afterwards it has the mode and the
 * times that it had. */
typedef struct {
    Fd fd;
    struct stat status;
    bool was_locked;
} Unlocked;

Unlocked directory_unlock(Fd directory);
void directory_relock(Unlocked *unlocked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unlocked, directory_relock)
