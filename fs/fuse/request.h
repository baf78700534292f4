/* What the FUSE handlers share. Private to fs/. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include "fs/fuse/fs.h"

/* Nothing but this mount changes the tree, so the kernel may cache for as long as it likes. */
#define CACHE_SECONDS 86400.0

static inline Fs *fs_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

static inline uint32_t pid_of(fuse_req_t request)
{
    return (uint32_t)fuse_req_ctx(request)->pid;
}

/* INO_NONE for a node of an earlier tree. */
static inline Ino ino_of(fuse_req_t request, fuse_ino_t node)
{
    return node == FUSE_ROOT_ID || node >> 32 == fs_of(request)->epoch ? (Ino)node : INO_NONE;
}

static inline int commit(fuse_req_t request, Op op)
{
    return fs_commit(fs_of(request), pid_of(request), op, true);
}

static inline void observe(fuse_req_t request, Read read)
{
    const Fs *fs = fs_of(request);
    read.pid = pid_of(request);
    if (fs->observe)
        fs->observe(fs->observer, &read);
}

/* The node's inode. If it is stale, replies and returns NULL. */
const Inode *inode_or_reply(fuse_req_t request, fuse_ino_t node);
struct stat stat_of(fuse_req_t request, Ino ino);
void reply_open(fuse_req_t request, const struct fuse_file_info *file);
/* Says, once for each `what`, that it cannot be recorded. */
void refuse_aloud(fuse_req_t request, const char *what);

void add_name_handlers(struct fuse_lowlevel_ops *handlers);
void add_listing_handlers(struct fuse_lowlevel_ops *handlers);
void add_attribute_handlers(struct fuse_lowlevel_ops *handlers);
void add_content_handlers(struct fuse_lowlevel_ops *handlers);

/* For Fs.sync_inspector. */
typedef struct {
    fuse_req_t request;
    Ino ino;
} MappedSync;
void inspect_mapped_sync(void *mapped_sync, void *fs);
