/* The operations on an inode's mode, owner and times. */
#include <errno.h>
#include <sys/stat.h>

#include "trace/format/kinds.h"

int admit_on_inode(const Tree *tree, const Op *op)
{
    if (!tree_inode(tree, op->ino))
        return ENOENT;
    return op->ino == INO_ACKS ? EPERM : 0;
}

static Inode *change_status(Tree *tree, const Op *op)
{
    Inode *inode = tree_edit(tree, op->ino);
    inode->ctime = op->time;
    return inode;
}

void apply_chmod(Tree *tree, const Op *op)
{
    Inode *inode = change_status(tree, op);
    inode->mode = (inode->mode & S_IFMT) | (op->mode & ALLPERMS);
}

void apply_chown(Tree *tree, const Op *op)
{
    Inode *inode = change_status(tree, op);
    inode->uid = op->uid;
    inode->gid = op->gid;
}

void apply_utimens(Tree *tree, const Op *op)
{
    Inode *inode = change_status(tree, op);
    inode->atime = (int64_t)op->offset;
    inode->mtime = (int64_t)op->length;
}

void describe_chmod(GString *text, const Op *op)
{
    g_string_append_printf(text, " to %04o", op->mode & ALLPERMS);
}
