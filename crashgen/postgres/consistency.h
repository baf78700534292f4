/* A standby answers queries, and may be promoted, from the point at which it calls itself
 * consistent. So no page on its disk may be ahead of that point. */
#pragma once

#include "trace/format/trace.h"

/* The main forks that the trace writes to, as an array of Ino. */
GArray *written_relations(const Trace *trace);

/* Goes by the log of the state's recovery. NULL if that names no such point, or no page is ahead.
 */
char *describe_page_ahead(const GArray *relations, const Tree *state, const char *log);
