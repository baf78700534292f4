/* What a run of a checker can have learnt of its state. That is all that the kernel was given, so
 * the kernel is given little that no program has asked for. */
#pragma once

#include "fs/fuse/fs.h"
#include "trace/format/trace.h"

/* What the runs on one trace's states share. Safe for several threads. */
typedef struct ReadWatch ReadWatch;

ReadWatch *read_watch_new(const Trace *trace, bool ignores_times);
void read_watch_free(ReadWatch *watch);
/* Whether a finished log has the status of an inode that the trace changes. */
bool read_watch_has_seen_times(const ReadWatch *watch);

typedef struct ReadLog ReadLog;

/* Of one run, on `tree` as it was before the checker wrote to it. */
ReadLog *read_log_new(ReadWatch *watch, const Tree *tree, bool checks_permissions);
void read_log_free(ReadLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadLog, read_log_free)

ReadObserver read_log_add;
ReadWithholder read_log_withholds;
/* The distinct Reads. They stay the log's. */
const GArray *read_log_finish(ReadLog *log);

/* Equal for the same question, whoever asks. */
Hash read_identity(const Read *read);
