/* Verdicts by what the checker read. A state that would give it the same answer to every read of an
 * earlier run gets that run's verdict. Safe for several threads. */
#pragma once

#include "crashgen/check/checker.h"
#include "fs/fuse/fs.h"

typedef struct Reuse Reuse;
typedef struct ReadLog ReadLog;

Reuse *reuse_new(bool ignores_times);
void reuse_free(Reuse *reuse);

bool reuse_find(Reuse *reuse, const Tree *tree, Verdict *verdict);
void reuse_add(Reuse *reuse, const ReadLog *log, const Verdict *verdict);

/* Of one run, on `tree` as it was before the checker wrote to it. */
ReadLog *read_log_new(const Reuse *reuse, const Tree *tree);
void read_log_free(ReadLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadLog, read_log_free)
ReadObserver read_log_add;
