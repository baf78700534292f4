/* What a killed recorder leaves: a dead mount, under it a marked directory, and a trace that is the
 * only copy of what the workload wrote. */
#pragma once

#include "util/file.h"

/* Writes the directory back from its trace, with any others that were recorded with it.
 * `trace_path`, unless NULL, overrides the mark's. On an error the mark stays, so it can be run
 * again. */
bool restore_directory(const char *directory, const char *trace_path, GError **error);

/* An error that says what to do, if the directory waits for that. */
bool restore_check_not_due(Fd real, const char *directory, GError **error);

/* Why the trace must not be deleted; NULL if it may be. */
char *restore_explain_need(Fd trace_file, const char *trace_path);

/* A directory that has been moved takes its mark out of sight. So where the filesystem allows, the
 * trace too bears a sign until it has been written back. */
void restore_note_pending(const char *trace_path, bool is_pending);
bool restore_was_pending(const char *trace_path);
