/* A mark stands for the place in the program that an operation comes from: operations with one mark
 * would be mended by one change.
 *
 * It is the call site, if that is known. Otherwise it is what the trace shows of the code: the
 * process's name, the kind of operation (one sync mends every change to a file's content, so those
 * count as one), and whether its file (of an unlink, any of that name) is a directory, is ever
 * synced, and is ever renamed. If just two names are treated alike in all that, they are taken for
 * two places. More are taken for a loop, whatever they are called. */
#pragma once

#include "trace/format/trace.h"

typedef uint32_t Mark;

/* By Seq, from 0. */
Mark *marks_of_trace(const Trace *trace);
