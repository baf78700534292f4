/* Reads a real directory into a trace. */
#pragma once

#include "trace/format/writer.h"

/* Commits the operations that make `tree` equal to the directory. What the tree has already keeps
 * its times. `path` is the directory's resolved path, or NULL if it has none. */
bool tree_import(Tree *tree, Writer *writer, Fd directory, const char *path, GError **error);

/* Adds the directory to the tree as a further volume, and returns its root; INO_NONE on an error.
 * `link` is the path in the tree of a link that leads there, or NULL. */
Ino tree_import_volume(Tree *tree, Writer *writer, Fd directory, const char *path, const char *link,
                       GError **error);

/* As tree_import, for a volume that the tree has already. */
bool tree_import_again(Tree *tree, Writer *writer, Ino volume, Fd directory, GError **error);
