/* The functions behind the table of kinds. Private to this folder. */
#pragma once

#include "trace/format/op.h"

typedef int OpAdmit(const Tree *tree, const Op *op);
typedef void OpApply(Tree *tree, const Op *op);
typedef void OpDescribe(GString *text, const Op *op);

/* names.c */
OpAdmit admit_name_change, admit_tmpfile, admit_volume;
OpApply apply_name_change, apply_tmpfile, apply_volume;

/* content.c */
OpAdmit admit_write, admit_ack, admit_truncate, admit_fallocate, admit_range, admit_failed_sync;
OpApply apply_write, apply_truncate, apply_fallocate;
OpDescribe describe_range, describe_truncate, describe_failed_sync;

/* attributes.c */
OpAdmit admit_on_inode;
OpApply apply_chmod, apply_chown, apply_utimens;
OpDescribe describe_chmod;

/* xattrs.c */
OpAdmit admit_xattr;
OpApply apply_xattr;
OpDescribe describe_xattr;

/* The inode, to be changed at `time`. */
static inline Inode *tree_modify(Tree *tree, Ino ino, int64_t time)
{
    Inode *inode = tree_edit(tree, ino);
    inode->mtime = inode->ctime = time;
    return inode;
}
