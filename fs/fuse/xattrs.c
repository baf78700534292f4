/* Requests on extended attributes. The kernel enforces ACLs, and leaves their upkeep to us. */
#include <sys/xattr.h>

#include "fs/fuse/request.h"
#include "trace/format/acl.h"

static int commit_xattr(fuse_req_t request, Ino ino, Xattr xattr)
{
    g_autoptr(GBytes) data = xattr_pack(xattr);
    return commit(request, (Op){.kind = xattr.value ? OP_SETXATTR : OP_REMOVEXATTR,
                                .ino = ino,
                                .data = g_bytes_get_data(data, NULL),
                                .length = g_bytes_get_size(data)});
}

/* Leaves the mode to the caller. */
static int commit_access_acl(fuse_req_t request, Ino ino, const uint8_t *acl, size_t size)
{
    Xattr xattr = {.name = XATTR_NAME_POSIX_ACL_ACCESS};
    if (acl_is_trivial(size))
        return inode_xattr(tree_inode(tree_of(request), ino), xattr.name)
                   ? commit_xattr(request, ino, xattr)
                   : 0;
    g_autofree uint8_t *stored = g_memdup2(acl, size);
    acl_set_mode(stored, size, 0);
    xattr.value = stored;
    xattr.size = size;
    return commit_xattr(request, ino, xattr);
}

uint32_t creation_mode(fuse_req_t request, const Inode *parent, uint32_t mode)
{
    const Xattr *acl = inode_xattr(parent, XATTR_NAME_POSIX_ACL_DEFAULT);
    if (S_ISLNK(mode))
        return mode;
    return mode &
           ~(acl ? ACCESSPERMS & ~acl_mode(acl->value, acl->size) : fuse_req_ctx(request)->umask);
}

int inherit_acls(fuse_req_t request, Ino parent, Ino ino)
{
    const Xattr *found =
        inode_xattr(tree_inode(tree_of(request), parent), XATTR_NAME_POSIX_ACL_DEFAULT);
    const uint32_t mode = tree_inode(tree_of(request), ino)->mode;
    if (!found || S_ISLNK(mode))
        return 0;
    const Xattr acl = *found;
    return commit_access_acl(request, ino, acl.value, acl.size)
               ?: (S_ISDIR(mode) ? commit_xattr(request, ino, acl) : 0);
}

static int set_xattr(fuse_req_t request, Ino ino, uint32_t mode, Xattr xattr)
{
    if (!is_access_acl(xattr.name))
        return commit_xattr(request, ino, xattr);
    const uint32_t new_mode = (mode & ~(uint32_t)ACCESSPERMS) | acl_mode(xattr.value, xattr.size);
    return commit_access_acl(request, ino, xattr.value, xattr.size)
               ?: (new_mode == mode
                       ? 0
                       : commit(request, (Op){.kind = OP_CHMOD, .ino = ino, .mode = new_mode}));
}

static const Inode *read_inode(fuse_req_t request, fuse_ino_t node)
{
    const Inode *inode = inode_or_reply(request, node);
    if (inode)
        observe(request, (Read){.kind = READ_ATTRIBUTES, .ino = ino_of(request, node)});
    return inode;
}

static void on_setxattr(fuse_req_t request, fuse_ino_t node, const char *name, const char *value,
                        size_t size, int flags)
{
    const Inode *inode = read_inode(request, node);
    if (!inode)
        return;
    const bool exists = inode_xattr(inode, name);
    if (!xattr_is_recordable(name))
        refuse_aloud(request,
                     "extended attributes other than user.*, trusted.*, capabilities and ACLs");
    if (flags & (exists ? XATTR_CREATE : XATTR_REPLACE))
        fuse_reply_err(request, exists ? EEXIST : ENODATA);
    else
        fuse_reply_err(
            request,
            set_xattr(request, ino_of(request, node), inode->mode,
                      (Xattr){.name = name, .value = (const uint8_t *)value, .size = size}));
}

static void on_removexattr(fuse_req_t request, fuse_ino_t node, const char *name)
{
    const Inode *inode = read_inode(request, node);
    if (!inode)
        return;
    const bool is_absent_acl =
        g_str_has_prefix(name, XATTR_SYSTEM_PREFIX "posix_acl_") && !inode_xattr(inode, name);
    fuse_reply_err(
        request,
        is_absent_acl ? 0 : commit_xattr(request, ino_of(request, node), (Xattr){.name = name}));
}

/* A `room` of 0 asks for the size. */
static void reply_value(fuse_req_t request, const void *value, size_t size, size_t room)
{
    if (room == 0)
        fuse_reply_xattr(request, size);
    else if (room < size)
        fuse_reply_err(request, ERANGE);
    else
        fuse_reply_buf(request, value, size);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t node, const char *name, size_t room)
{
    const Inode *inode = read_inode(request, node);
    if (!inode)
        return;
    const Xattr *xattr = inode_xattr(inode, name);
    if (!xattr) {
        fuse_reply_err(request, ENODATA);
        return;
    }
    uint8_t *value = memcpy(fs_of(request)->buffer, xattr->value, xattr->size);
    if (is_access_acl(name))
        acl_set_mode(value, xattr->size, inode->mode);
    reply_value(request, value, xattr->size, room);
}

static void on_listxattr(fuse_req_t request, fuse_ino_t node, size_t room)
{
    const Inode *inode = read_inode(request, node);
    if (!inode)
        return;
    g_autoptr(GString) names = g_string_new(NULL);
    MAP_EACH (Xattr, xattr, inode->xattrs)
        if (fuse_req_ctx(request)->uid == 0 ||
            !g_str_has_prefix(xattr.item->name, XATTR_TRUSTED_PREFIX))
            g_string_append_c(g_string_append(names, xattr.item->name), '\0');
    reply_value(request, names->str, names->len, room);
}

void add_xattr_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->setxattr = on_setxattr;
    handlers->getxattr = on_getxattr;
    handlers->listxattr = on_listxattr;
    handlers->removexattr = on_removexattr;
}
