/* The extended attributes of real files, by a directory and a name. No link is followed. */
#pragma once

#include "trace/format/op.h"
#include "util/file.h"

/* Those that a trace can hold, as the attributes of an inode that has nothing else. */
typedef struct {
    Inode holder;
    GPtrArray *bytes;
} RealXattrs;

/* These return false with errno set. */
bool real_xattrs_read(RealXattrs *xattrs, Fd dir, const char *name);
void real_xattrs_clear(RealXattrs *xattrs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RealXattrs, real_xattrs_clear)

/* A NULL value removes it, if it is there. An ACL leaves the mode as it is. */
bool real_xattr_write(Fd dir, const char *name, Xattr xattr);

/* The names of the attributes that differ, which stay the inodes'. */
GPtrArray *xattrs_diff(const Inode *before, const Inode *after);
