/* Writes a tree out as real files. */
#pragma once

#include "trace/tree/tree.h"
#include "util/file.h"

/* Makes `directory`, which holds `before` now, hold `after`. Only what differs is touched, and a
 * file that was renamed is the same file afterwards. For an empty directory `before` is NULL.
 *
 * A crash during the call leaves a mixture. After it has returned, the result is durable. */
bool tree_export(const Tree *before, const Tree *after, Fd directory, const char *path,
                 GError **error);

/* Makes a file that holds `before`, or for NULL nothing, hold `after`. False with errno set. */
bool inode_export(const Inode *before, const Inode *after, Fd fd);
