/* Reads a real directory into a trace. */
#pragma once

#include "trace/format/writer.h"

/* Commits the operations that make `tree` equal to the directory. What the tree has already keeps
 * its times. `path` is the directory's resolved path, or NULL if it has none. */
bool tree_import(Tree *tree, Writer *writer, Fd directory, const char *path, GError **error);
