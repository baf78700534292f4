/* What a killed recorder leaves: a dead mount, and under it a directory that lacks the workload's
 * writes. While it is recorded, the real directory holds a mark that names the trace. */
#pragma once

#include "util/file.h"

/* Each is durable when it returns. A crash during one leaves its mark, or none. */
bool stale_mark(Fd real, const char *directory, const char *trace_path, GError **error);
bool stale_mark_writing(Fd real, const char *directory, GError **error);
bool stale_unmark(Fd real, const char *directory, GError **error);
bool stale_check_unmarked(Fd real, const char *directory, GError **error);

/* Makes a marked directory hold what the workload left. `trace_path` overrides the mark's.
 * A crash during the call leaves the mark, so it can be run again. */
bool stale_restore(const char *directory, const char *trace_path, GError **error);
