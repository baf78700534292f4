/* What the FUSE handlers share. Private to this folder. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include "fs/fuse/fs.h"

/* Nothing but this mount changes the tree, so the kernel may cache for as long as it likes. */
#define CACHE_SECONDS 86400.0

struct Fs {
    Backend *backend;
    Ino root;
    struct fuse_session *session;
    uint32_t epoch; /* in every node id, so that the kernel never takes one tree for another */
    FsHooks hooks;
    GHashTable *root_names; /* that the kernel may have cached, once a tree has been switched in */
    GHashTable *listings;   /* those that are open */
    bool drops_set_id; /* the kernel leaves it to us, so that it need not ask before every write */
    GQueue congestion; /* of Arrival */
    unsigned releases_held;
    bool has_shown_canary;
    uint32_t setattr_flags; /* of the request in hand, with those that libfuse hides */
    uint8_t *buffer;
    void *request;
};

static inline Fs *fs_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

static inline Backend *backend_of(fuse_req_t request)
{
    return fs_of(request)->backend;
}

static inline const Tree *tree_of(fuse_req_t request)
{
    return &backend_of(request)->tree;
}

static inline uint32_t pid_of(fuse_req_t request)
{
    return (uint32_t)fuse_req_ctx(request)->pid;
}

/* INO_NONE for a node of an earlier tree. */
static inline Ino ino_of(fuse_req_t request, fuse_ino_t node)
{
    if (node == FUSE_ROOT_ID)
        return fs_of(request)->root;
    return node >> 32 == fs_of(request)->epoch ? (Ino)node : INO_NONE;
}

static inline int commit_from(fuse_req_t request, Op *op, Origin origin)
{
    op->pid = pid_of(request);
    return backend_of(request)->methods->change(backend_of(request), op, origin);
}

static inline int commit(fuse_req_t request, Op op)
{
    return commit_from(request, &op, BY_CALL);
}

static inline void refuse_aloud(fuse_req_t request, const char *what)
{
    backend_of(request)->methods->refused(backend_of(request), pid_of(request), what);
}

static inline void observe(fuse_req_t request, Read read)
{
    const Fs *fs = fs_of(request);
    read.pid = pid_of(request);
    if (fs->hooks.observe)
        fs->hooks.observe(fs->hooks.context, &read);
}

/* Observes the read unless it is withheld. */
static inline bool observe_or_withhold(fuse_req_t request, Read read)
{
    const FsHooks *hooks = &fs_of(request)->hooks;
    read.pid = pid_of(request);
    if (hooks->withholds && hooks->withholds(hooks->context, &read))
        return false;
    observe(request, read);
    return true;
}

const Inode *inode_of(fuse_req_t request, Ino ino);
/* The node's inode. If it is of an earlier tree, replies and returns NULL. */
const Inode *inode_or_reply(fuse_req_t request, fuse_ino_t node);
struct stat stat_of(fuse_req_t request, Ino ino);
/* `opened` is NULL unless the request is an open. */
Reply *reply_new(fuse_req_t request, const struct fuse_file_info *opened);
void ask_to_open(fuse_req_t request, const struct fuse_file_info *file);

/* Makes a new inode's mode from the one asked for, by its directory's default ACL or the umask. */
uint32_t creation_mode(fuse_req_t request, const Inode *parent, uint32_t mode);
/* Gives it the ACLs that it inherits. Returns 0 or an errno. */
int inherit_acls(fuse_req_t request, Ino parent, Ino ino);

/* What is done to a request before libfuse has it, with the mutex held. */
void serve_raw(Fs *fs, void *bytes);

void add_xattr_handlers(struct fuse_lowlevel_ops *handlers);
void add_name_handlers(struct fuse_lowlevel_ops *handlers);
void add_listing_handlers(struct fuse_lowlevel_ops *handlers);
void add_attribute_handlers(struct fuse_lowlevel_ops *handlers);
void add_content_handlers(struct fuse_lowlevel_ops *handlers);
