/* Writes a tree that spans several volumes into one directory. */
#pragma once

#include "trace/format/trace.h"

/* As tree_export. Each further volume gets a directory inside, which a note names, and the links
 * from one volume into another are pointed at the copy. `tree` is a state of the trace. */
bool tree_export_all(const Trace *trace, const Tree *tree, Fd directory, const char *path,
                     GError **error);
