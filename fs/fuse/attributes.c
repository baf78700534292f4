/* stat, and the requests that change what it shows. Locks need no handler: the kernel keeps them.
 */
#include <limits.h>
#include <linux/fuse.h>

#include "fs/fuse/request.h"

struct stat stat_of(fuse_req_t request, Ino ino)
{
    const Inode *inode = inode_of(request, ino);
    const bool is_ours = ino == INO_ACKS || ino == INO_CANARY;
    observe(request, (Read){.kind = READ_ATTRIBUTES, .ino = ino});
    const uint64_t size = S_ISDIR(inode->mode) ? BLOCK_BYTES : inode->size;
    nlink_t links = ino <= INO_ACKS ? 1 : inode->name_count;
    if (S_ISDIR(inode->mode) && links)
        links = 2 + inode->subdirectory_count;
    struct stat status = {
        .st_ino = ino,
        .st_mode = inode->mode,
        .st_nlink = links,
        /* In a user namespace, a file with an unmapped owner cannot be written. */
        .st_uid = is_ours ? geteuid() : inode->uid,
        .st_gid = is_ours ? getegid() : inode->gid,
        .st_size = (off_t)size,
        .st_blksize = BLOCK_BYTES,
        .st_blocks = (blkcnt_t)((S_ISDIR(inode->mode) ? size : inode->allocated) / S_BLKSIZE),
        .st_atim = time_to_timespec(inode->atime),
        .st_mtim = time_to_timespec(inode->mtime),
        .st_ctim = time_to_timespec(inode->ctime),
    };
    const FsHooks *hooks = &fs_of(request)->hooks;
    if (hooks->amend_status)
        hooks->amend_status(hooks->context, &status);
    return status;
}

static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    if (!inode_or_reply(request, node))
        return;
    const struct stat status = stat_of(request, ino_of(request, node));
    /* Until the canary is open, each walk must come by us, to wait with no lock held. */
    const bool is_starting =
        fs_of(request)->hooks.canary_written && !fs_of(request)->has_shown_canary;
    const bool may_keep =
        observe_or_withhold(request, (Read){.kind = READ_STATUS, .ino = ino_of(request, node)});
    fuse_reply_attr(request, &status, may_keep && !is_starting ? CACHE_SECONDS : 0);
}

/* Only a mount without default_permissions asks, and there everyone has root's rights. */
static void on_access(fuse_req_t request, fuse_ino_t node, int wanted)
{
    if (!inode_or_reply(request, node))
        return;
    const mode_t mode = stat_of(request, ino_of(request, node)).st_mode;
    const bool can_execute = S_ISDIR(mode) || mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    fuse_reply_err(request, wanted & X_OK && !can_execute ? EACCES : 0);
}

static uint64_t choose_time(int changes, int given, int now, struct timespec wanted, int64_t old)
{
    if (changes & now)
        return (uint64_t)time_now();
    return (uint64_t)(changes & given ? time_from_timespec(wanted) : old);
}

/* Before a write or a fallocate that calls for it, the kernel sends a request that sets nothing. */
static uint32_t mode_after(fuse_req_t request, uint32_t mode)
{
    const Fs *fs = fs_of(request);
    const bool is_empty = !(fs->setattr_flags & ~(uint32_t)(FATTR_FH | FATTR_LOCKOWNER));
    const bool drops =
        fs->setattr_flags & FATTR_KILL_SUIDGID || (is_empty && fuse_req_ctx(request)->uid != 0);
    if (!fs->drops_set_id || !drops || S_ISDIR(mode))
        return mode;
    return mode & ~(uint32_t)(S_ISUID | (mode & S_IXGRP ? S_ISGID : 0));
}

static int change_attributes(fuse_req_t request, Ino ino, Inode old, const struct stat *wanted,
                             int changes)
{
    int refusal = 0;
    if (changes & FUSE_SET_ATTR_SIZE)
        refusal = commit(
            request, (Op){.kind = OP_TRUNCATE, .ino = ino, .length = (uint64_t)wanted->st_size});
    if (!refusal && changes & FUSE_SET_ATTR_SIZE)
        observe(request,
                (Read){.kind = READ_TRUNCATED, .ino = ino, .range.to = (uint64_t)wanted->st_size});
    if (!refusal && changes & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
        refusal =
            commit(request, (Op){.kind = OP_CHOWN,
                                 .ino = ino,
                                 .uid = changes & FUSE_SET_ATTR_UID ? wanted->st_uid : old.uid,
                                 .gid = changes & FUSE_SET_ATTR_GID ? wanted->st_gid : old.gid});
    const uint32_t mode =
        changes & FUSE_SET_ATTR_MODE ? wanted->st_mode : mode_after(request, old.mode);
    if (!refusal && (changes & FUSE_SET_ATTR_MODE || mode != old.mode))
        refusal = commit(request, (Op){.kind = OP_CHMOD, .ino = ino, .mode = mode});
    /* A truncate brings its own time. */
    if (refusal || changes & FUSE_SET_ATTR_SIZE ||
        !(changes & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        return refusal;
    return commit(request,
                  (Op){.kind = OP_UTIMENS,
                       .ino = ino,
                       .offset = choose_time(changes, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW,
                                             wanted->st_atim, old.atime),
                       .length = choose_time(changes, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW,
                                             wanted->st_mtim, old.mtime)});
}

static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *wanted, int changes,
                       struct fuse_file_info *file)
{
    const Inode *inode = inode_or_reply(request, node);
    if (!inode)
        return;
    const Ino ino = ino_of(request, node);
    int refusal = 0;
    if (ino != INO_ACKS) {
        refusal = change_attributes(request, ino, *inode, wanted, changes);
    } else if (changes & FUSE_SET_ATTR_SIZE && (uint64_t)wanted->st_size != inode->size) {
        refuse_aloud(request, "truncating $POWERCUT_ACKS (append to it with >>)");
        refusal = EPERM;
    }
    if (refusal)
        fuse_reply_err(request, refusal);
    else
        on_getattr(request, node, file);
}

static void on_statfs(fuse_req_t request, fuse_ino_t node)
{
    struct statvfs room;
    const int refusal = backend_of(request)->methods->measure_room(backend_of(request),
                                                                   fs_of(request)->root, &room);
    if (refusal) {
        fuse_reply_err(request, refusal);
        return;
    }
    room.f_namemax = NAME_MAX;
    fuse_reply_statfs(request, &room);
}

void add_attribute_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->getattr = on_getattr;
    handlers->access = on_access;
    handlers->setattr = on_setattr;
    handlers->statfs = on_statfs;
}
