/* Writes trees and inodes out as real files. No symbolic link is followed. */
#pragma once

#include "trace/tree/tree.h"
#include "util/file.h"

/* Writes the volume that has this root, and no other, into an empty directory. A crash during the
 * call leaves a part. After it, all is durable. */
bool tree_export(const Tree *tree, Ino volume, Fd directory, const char *path, GError **error);

/* The end of a path from tree_path, which is relative to the root of the volume that it lies in. */
const char *path_in_volume(const Tree *tree, Ino volume, const char *path);

/* These return false with errno set. */

/* Makes it under a new name, with its content, for its owner alone. */
bool inode_create(const Inode *inode, Fd dir, const char *name);
/* Turns the content of a file that holds `before`, or anything between the two, into `after`, with
 * its holes and its reserved blocks. */
bool inode_export(const Inode *before, const Inode *after, Fd fd);
/* Into an empty file, with holes for all its zeros. */
bool inode_export_sparse(const Inode *inode, Fd fd);
/* Sets the owner, extended attributes, mode and times in which `after` differs from `before`; for
 * NULL, all of them. `mode` is the real one, which a change of owner must not cost its set-id bits.
 */
bool inode_export_attributes(const Inode *before, const Inode *after, Fd dir, const char *name,
                             uint32_t mode);
