/* Reads a real directory into a trace, as the operations that would build it. */
#pragma once

#include "trace/writer.h"

/* `tree` is new, and `path` is the resolved path of `directory`. */
bool tree_import(Tree *tree, Writer *writer, Fd directory, const char *path, GError **error);
