/* Requests that look up, make, move and remove names. The kernel keeps no count with us: inodes
 * stay for as long as the tree, so `forget` has nothing to do. */
#include <limits.h>
#include <stdio.h>

#include "fs/fuse/request.h"

static void track_name(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    const Fs *fs = fs_of(request);
    if (fs->epoch && dir == FUSE_ROOT_ID)
        g_hash_table_add(fs->root_names, g_strdup(name));
}

/* INO_NONE makes a negative entry, which the kernel caches too. */
static struct fuse_entry_param entry_of(fuse_req_t request, Ino ino)
{
    struct fuse_entry_param entry = {.attr_timeout = CACHE_SECONDS, .entry_timeout = CACHE_SECONDS};
    if (ino) {
        entry.ino = (fuse_ino_t)fs_of(request)->epoch << 32 | ino;
        entry.attr = stat_of(request, ino);
        /* The name expires too, or AT_STATX_DONT_SYNC would find the status with no request. */
        if (!observe_or_withhold(request,
                                 (Read){.kind = READ_STATUS, .ino = ino, .is_of_entry = true}))
            entry.attr_timeout = entry.entry_timeout = 0;
    }
    return entry;
}

static void reply_entry(fuse_req_t request, int refusal, Ino ino)
{
    if (refusal) {
        fuse_reply_err(request, refusal);
        return;
    }
    const struct fuse_entry_param entry = entry_of(request, ino);
    fuse_reply_entry(request, &entry);
}

static bool is_acks(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    return ino_of(request, dir) == INO_ROOT && strcmp(name, ACKS_NAME) == 0;
}

static Ino find(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    if (is_acks(request, dir, name))
        return INO_ACKS;
    if (dir == FUSE_ROOT_ID && fs_of(request)->hooks.canary_written &&
        strcmp(name, CANARY_NAME) == 0) {
        fs_of(request)->has_shown_canary = true;
        return INO_CANARY;
    }
    return tree_lookup(tree_of(request), ino_of(request, dir), name);
}

static void on_lookup(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    if (!inode_or_reply(request, dir))
        return;
    track_name(request, dir, name);
    if (!is_acks(request, dir, name))
        observe(request, (Read){.kind = READ_ENTRY, .ino = ino_of(request, dir), .name = name});
    reply_entry(request, strlen(name) > NAME_MAX ? ENAMETOOLONG : 0, find(request, dir, name));
}

static int commit_name(fuse_req_t request, Op op)
{
    const int refusal = commit(request, op);
    Fs *fs = fs_of(request);
    const Ino dir = op.new_name ? op.new_dir : op.dir;
    if (!refusal && fs->hooks.named && (op.new_name || (op_makes_inode(&op) && op.name)))
        fs->hooks.named(fs->hooks.context, dir, op.new_name ?: op.name);
    if (fs->backend->wants_next_walk) /* for which the kernel must then ask for the permissions */
        fuse_lowlevel_notify_inval_inode(fs->session, dir == fs->root ? FUSE_ROOT_ID : dir, -1, 0);
    fs->backend->wants_next_walk = false;
    if (refusal == EPERM)
        refuse_aloud(request, "devices, and names at the top that begin with " RESERVED_PREFIX);
    else if (refusal == EMLINK)
        refuse_aloud(request, "directories nested more than 256 deep");
    return refusal;
}

/* Sets op->ino. Returns 0 or an errno. */
static int make_inode(fuse_req_t request, fuse_ino_t dir, Op *op)
{
    const Inode *parent = tree_inode(tree_of(request), ino_of(request, dir));
    if (!parent)
        return ESTALE;
    op->dir = ino_of(request, dir);
    op->ino = tree_of(request)->last_ino + 1;
    op->uid = fuse_req_ctx(request)->uid;
    op->gid = parent->mode & S_ISGID ? parent->gid : fuse_req_ctx(request)->gid;
    op->mode = creation_mode(request, parent, op->mode);
    if (op->kind == OP_MKDIR)
        op->mode |= parent->mode & S_ISGID;
    return commit_name(request, *op) ?: inherit_acls(request, op->dir, op->ino);
}

static void make(fuse_req_t request, fuse_ino_t dir, Op op)
{
    const int refusal = make_inode(request, dir, &op);
    reply_entry(request, refusal, op.ino);
}

/* Only for O_TMPFILE. After ENOSYS the kernel makes named files by mknod, with no handle to
 * release. */
static void on_create(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    Op op = {.kind = OP_TMPFILE, .mode = mode};
    const int refusal = strcmp(name, "/") == 0 ? make_inode(request, dir, &op) : ENOSYS;
    if (refusal) {
        fuse_reply_err(request, refusal);
        return;
    }
    const struct fuse_entry_param entry = entry_of(request, op.ino);
    file->keep_cache = true;
    fuse_reply_create(request, &entry, file);
}

static void on_mknod(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
                     dev_t device)
{
    make(request, dir, (Op){.kind = OP_CREATE, .name = name, .mode = mode});
}

static void on_mkdir(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode)
{
    make(request, dir, (Op){.kind = OP_MKDIR, .name = name, .mode = S_IFDIR | mode});
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t dir, const char *name)
{
    make(request, dir,
         (Op){.kind = OP_SYMLINK,
              .name = name,
              .mode = S_IFLNK | ACCESSPERMS,
              .data = (const uint8_t *)target,
              .length = strlen(target)});
}

static void on_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t dir, const char *name)
{
    const Ino ino = ino_of(request, node);
    const Edge *link = tree_link_of(tree_of(request), ino) ?: &(Edge){0};
    const Op op = {.kind = OP_LINK,
                   .ino = ino,
                   .dir = link->ino,
                   .name = link->name,
                   .new_dir = ino_of(request, dir),
                   .new_name = name};
    reply_entry(request, commit_name(request, op), ino);
}

static Op on_entry(fuse_req_t request, OpKind kind, fuse_ino_t dir, const char *name)
{
    return (Op){
        .kind = kind, .ino = find(request, dir, name), .dir = ino_of(request, dir), .name = name};
}

static void on_unlink(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    fuse_reply_err(request, commit_name(request, on_entry(request, OP_UNLINK, dir, name)));
}

static void on_rmdir(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    const Op op = on_entry(request, OP_RMDIR, dir, name);
    observe(request, (Read){.kind = READ_LISTING, .ino = op.ino});
    fuse_reply_err(request, commit_name(request, op));
}

static void on_rename(fuse_req_t request, fuse_ino_t dir, const char *name, fuse_ino_t new_dir,
                      const char *new_name, unsigned flags)
{
    if (flags & RENAME_WHITEOUT) {
        refuse_aloud(request, "RENAME_WHITEOUT");
        fuse_reply_err(request, EINVAL);
        return;
    }
    Op op = on_entry(request, flags & RENAME_EXCHANGE ? OP_EXCHANGE : OP_RENAME, dir, name);
    op.new_dir = ino_of(request, new_dir);
    op.new_name = new_name;
    const Ino target = find(request, new_dir, new_name);
    if (target)
        observe(request, (Read){.kind = READ_LISTING, .ino = target});
    fuse_reply_err(request, target && flags & RENAME_NOREPLACE ? EEXIST : commit_name(request, op));
}

void add_name_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->lookup = on_lookup;
    handlers->create = on_create;
    handlers->mknod = on_mknod;
    handlers->mkdir = on_mkdir;
    handlers->symlink = on_symlink;
    handlers->link = on_link;
    handlers->unlink = on_unlink;
    handlers->rmdir = on_rmdir;
    handlers->rename = on_rename;
}
