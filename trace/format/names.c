/* The operations that make, move and remove names. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "trace/format/kinds.h"

static int admit_name(const Tree *tree, Ino dir, const char *name)
{
    const Inode *directory = tree_inode(tree, dir);
    if (!directory || (dir != INO_ROOT && !directory->name_count))
        return ENOENT;
    if (!S_ISDIR(directory->mode))
        return ENOTDIR;
    if (!name || !*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
        return EINVAL;
    if (strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    if (name_is_reserved(tree, dir, name))
        return EPERM;
    const Edge *entry = map_get(directory->entries, entry_key(name));
    return entry && strcmp(entry->name, name) != 0 ? ENOSPC : 0; /* two names with one hash */
}

static unsigned height_of(const Tree *tree, Ino ino)
{
    const Inode *inode = tree_inode(tree, ino);
    unsigned below = 0;
    if (inode->subdirectory_count)
        MAP_EACH (Edge, entry, inode->entries) {
            const unsigned height = height_of(tree, entry.item->ino);
            below = MAX(below, height);
        }
    return below + S_ISDIR(inode->mode);
}

/* Whether a directory, with `height` levels in all, may go into `dir`. */
static int admit_nesting(const Tree *tree, Ino ino, unsigned height, Ino dir)
{
    for (; dir != INO_ROOT; dir = tree_link_of(tree, dir)->ino, height++)
        if (dir == ino)
            return EINVAL;
    return height > MAX_DEPTH ? EMLINK : 0;
}

static int admit_move(const Tree *tree, Ino ino, Ino from, Ino to)
{
    const unsigned height = from == to ? 0 : height_of(tree, ino);
    return height ? admit_nesting(tree, ino, height, to) : 0;
}

static int admit_new_inode(const Tree *tree, const Op *op)
{
    if (tree_lookup(tree, op->dir, op->name))
        return EEXIST;
    if (op->ino != tree->last_ino + 1 || op->mode > (S_IFMT | ALLPERMS))
        return EINVAL;
    if (op->kind == OP_SYMLINK) {
        const bool is_target =
            op->data && op->length && op->length < PATH_MAX && !memchr(op->data, 0, op->length);
        return S_ISLNK(op->mode) && is_target ? 0 : EINVAL;
    }
    if (op->length)
        return EINVAL;
    if (op->kind == OP_MKDIR)
        return S_ISDIR(op->mode) ? admit_nesting(tree, op->ino, 1, op->dir) : EINVAL;
    return S_ISREG(op->mode) || S_ISFIFO(op->mode) || S_ISSOCK(op->mode) ? 0 : EPERM;
}

static int admit_removal(const Inode *inode, bool as_directory)
{
    if (S_ISDIR(inode->mode) != as_directory)
        return as_directory ? ENOTDIR : EISDIR;
    return inode->entries ? ENOTEMPTY : 0;
}

static int admit_new_name(const Tree *tree, const Op *op, const Inode *inode)
{
    const int refusal = admit_name(tree, op->new_dir, op->new_name);
    if (refusal)
        return refusal;
    if (tree_inode(tree, op->new_dir)->volume != inode->volume)
        return EXDEV;
    const Ino target = tree_lookup(tree, op->new_dir, op->new_name);
    if (op->kind == OP_LINK)
        return target ? EEXIST : (S_ISDIR(inode->mode) ? EPERM : 0);
    if (target == op->ino)
        return EINVAL;
    const int nesting = admit_move(tree, op->ino, op->dir, op->new_dir);
    if (nesting)
        return nesting;
    if (op->kind == OP_EXCHANGE)
        return target ? admit_move(tree, target, op->new_dir, op->dir) : ENOENT;
    return target ? admit_removal(tree_inode(tree, target), S_ISDIR(inode->mode)) : 0;
}

static int admit_first_link(const Tree *tree, const Op *op)
{
    const Inode *inode = op->ino > INO_ACKS ? tree_inode(tree, op->ino) : NULL;
    if (!inode || inode->name_count || !S_ISREG(inode->mode) || op->dir)
        return ENOENT;
    return admit_new_name(tree, op, inode);
}

int admit_name_change(const Tree *tree, const Op *op)
{
    if (op->kind == OP_LINK && !op->name)
        return admit_first_link(tree, op);
    const int refusal = admit_name(tree, op->dir, op->name);
    if (refusal)
        return refusal;
    if (op_makes_inode(op))
        return admit_new_inode(tree, op);
    if (!op->ino || tree_lookup(tree, op->dir, op->name) != op->ino)
        return ENOENT;
    const Inode *inode = tree_inode(tree, op->ino);
    return op_has_new_name(op) ? admit_new_name(tree, op, inode)
                               : admit_removal(inode, op->kind == OP_RMDIR);
}

int admit_tmpfile(const Tree *tree, const Op *op)
{
    const bool is_sound = op->ino == tree->last_ino + 1 && S_ISREG(op->mode) &&
                          op->mode <= (S_IFMT | ALLPERMS) && !op->length;
    return admit_name(tree, op->dir, "any") ?: (is_sound ? 0 : EINVAL);
}

int admit_volume(const Tree *tree, const Op *op)
{
    g_autofree char *canonical =
        op->name && name_is_volume(op->name) ? g_canonicalize_filename(op->name, NULL) : NULL;
    if (g_strcmp0(canonical, op->name) != 0 || !canonical || strlen(canonical) < 2 ||
        canonical[1] == '/' || op->dir != INO_ROOT || op->ino != tree->last_ino + 1 ||
        !S_ISDIR(op->mode) || op->mode > (S_IFMT | ALLPERMS) || op->length >= PATH_MAX)
        return EINVAL;
    return map_get(tree_inode(tree, INO_ROOT)->entries, entry_key(op->name)) ? EEXIST : 0;
}

static Inode *make_inode(Tree *tree, const Op *op)
{
    const Ino volume = tree_inode(tree, op->dir)->volume;
    Inode *inode = tree_modify(tree, op->ino, op->time);
    inode->mode = op->mode;
    inode->uid = op->uid;
    inode->gid = op->gid;
    inode->atime = op->time;
    inode->volume = volume;
    tree->last_ino = op->ino;
    return inode;
}

void apply_tmpfile(Tree *tree, const Op *op)
{
    make_inode(tree, op);
}

void apply_volume(Tree *tree, const Op *op)
{
    make_inode(tree, op)->volume = op->ino;
    tree_set_entry(tree, INO_ROOT, op->name, op->ino);
}

void apply_name_change(Tree *tree, const Op *op)
{
    if (op_makes_inode(op)) {
        Inode *inode = make_inode(tree, op);
        inode->size = op->length;
        extents_put(&inode->content, (Range){0, op->length}, op->data);
    }
    const Ino displaced =
        op_has_new_name(op) ? tree_lookup(tree, op->new_dir, op->new_name) : INO_NONE;
    if (displaced)
        tree_edit(tree, displaced)->ctime = op->time;
    if (op->kind != OP_LINK) {
        Ino left = op_makes_inode(op) ? op->ino : INO_NONE;
        if (op->kind == OP_EXCHANGE)
            left = displaced;
        tree_set_entry(tree, op->dir, op->name, left);
        tree_modify(tree, op->dir, op->time);
    }
    if (op_has_new_name(op)) {
        tree_set_entry(tree, op->new_dir, op->new_name, op->ino);
        tree_modify(tree, op->new_dir, op->time);
    }
    tree_edit(tree, op->ino)->ctime = op->time;
}
