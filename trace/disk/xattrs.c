#include "trace/disk/xattrs.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "trace/format/acl.h"

/* These calls take no directory, and a descriptor needs a right to read that we may lack. */
static char *path_through(Fd dir, const char *name)
{
    return g_strdup_printf("/proc/self/fd/%d/%s", dir, name);
}

bool real_xattrs_read(RealXattrs *xattrs, Fd dir, const char *name)
{
    *xattrs = (RealXattrs){.bytes = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *path = path_through(dir, name);
    ssize_t size = llistxattr(path, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == ENOTSUP;
    char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree uint8_t *buffer = g_malloc(XATTR_SIZE_MAX);
    g_ptr_array_add(xattrs->bytes, names);
    size = llistxattr(path, names, XATTR_LIST_MAX);
    for (const char *each = names; each < names + size; each += strlen(each) + 1) {
        if (!xattr_is_recordable(each))
            continue;
        const ssize_t length = lgetxattr(path, each, buffer, XATTR_SIZE_MAX);
        if (length < 0)
            return false;
        uint8_t *value = memcpy(g_malloc((size_t)length + 1), buffer, (size_t)length);
        if (is_access_acl(each))
            acl_set_mode(value, (size_t)length, 0);
        g_ptr_array_add(xattrs->bytes, value);
        inode_set_xattr(&xattrs->holder,
                        (Xattr){.name = each, .value = value, .size = (size_t)length});
    }
    return size >= 0;
}

void real_xattrs_clear(RealXattrs *xattrs)
{
    for (const Xattr *first; (first = map_ceiling(xattrs->holder.xattrs, &(uint64_t){0}));)
        inode_set_xattr(&xattrs->holder, (Xattr){.name = first->name});
    g_clear_pointer(&xattrs->bytes, g_ptr_array_unref);
}

bool real_xattr_write(Fd dir, const char *name, Xattr xattr)
{
    g_autofree char *path = path_through(dir, name);
    if (!xattr.value)
        return lremovexattr(path, xattr.name) == 0 || errno == ENODATA || errno == ENOTSUP;
    g_autofree uint8_t *value = g_memdup2(xattr.value, xattr.size);
    struct stat status;
    if (is_access_acl(xattr.name) && lstat(path, &status) == 0)
        acl_set_mode(value, xattr.size, status.st_mode);
    return lsetxattr(path, xattr.name, value, xattr.size, 0) == 0;
}

static void add_if_different(void *names, uint64_t key, const void *before, const void *after)
{
    if (!xattrs_are_equal(before, after))
        g_ptr_array_add(names, (void *)((const Xattr *)(after ?: before))->name);
}

GPtrArray *xattrs_diff(const Inode *before, const Inode *after)
{
    GPtrArray *names = g_ptr_array_new();
    map_diff(before->xattrs, after->xattrs, add_if_different, names);
    return names;
}
