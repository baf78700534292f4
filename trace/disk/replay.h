/* Performs a trace's operations as real system calls, in directories that hold its starting tree.
 */
#pragma once

#include "trace/format/trace.h"

typedef struct Replay Replay;

/* The place in Trace.volumes of the one that has this root. */
guint trace_volume_index(const Trace *trace, Ino root);

/* `roots` has a directory for each of the trace's volumes, and they stay the caller's. */
Replay *replay_new(const Trace *trace, const Fd *roots);
void replay_free(Replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* Operations must come in order. An ack does nothing: it is the caller's to note. */
bool replay_op(Replay *replay, Seq seq, GError **error);

/* Opens what is inode `ino` before the next operation; -1 with errno set if it cannot. */
Fd replay_open(Replay *replay, Ino ino, int flags);
