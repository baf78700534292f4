/* The operations on extended attributes, ACLs among them. */
#include <errno.h>
#include <linux/limits.h>
#include <linux/xattr.h>

#include "trace/format/kinds.h"

bool xattr_is_recordable(const char *name)
{
    static const char *const singles[] = {XATTR_NAME_CAPS, XATTR_NAME_POSIX_ACL_ACCESS,
                                          XATTR_NAME_POSIX_ACL_DEFAULT, NULL};
    return g_str_has_prefix(name, XATTR_USER_PREFIX) ||
           g_str_has_prefix(name, XATTR_TRUSTED_PREFIX) || g_strv_contains(singles, name);
}

GBytes *xattr_pack(Xattr xattr)
{
    GByteArray *data = g_byte_array_new();
    g_byte_array_append(data, (const uint8_t *)xattr.name, (guint)strlen(xattr.name) + 1);
    if (xattr.size)
        g_byte_array_append(data, xattr.value, (guint)xattr.size);
    return g_byte_array_free_to_bytes(data);
}

Xattr op_xattr(const Op *op)
{
    const char *name = (const char *)op->data;
    const size_t name_size = strlen(name) + 1;
    return (Xattr){.name = name,
                   .value = op->kind == OP_SETXATTR ? op->data + name_size : NULL,
                   .size = op->length - name_size};
}

int admit_xattr(const Tree *tree, const Op *op)
{
    const int refusal = admit_on_inode(tree, op);
    if (refusal)
        return refusal;
    if (!op->data || !memchr(op->data, 0, MIN(op->length, (uint64_t)XATTR_NAME_MAX + 1)))
        return EINVAL;
    const Xattr xattr = op_xattr(op);
    if (!xattr_is_recordable(xattr.name))
        return ENOTSUP;
    if (xattr.size > XATTR_SIZE_MAX)
        return E2BIG;
    return xattr.value || inode_xattr(tree_inode(tree, op->ino), xattr.name) ? 0 : ENODATA;
}

void apply_xattr(Tree *tree, const Op *op)
{
    Inode *inode = tree_edit(tree, op->ino);
    inode->ctime = op->time;
    inode_set_xattr(inode, op_xattr(op));
}

void describe_xattr(GString *text, const Op *op)
{
    g_string_append_printf(text, ", %s", op_xattr(op).name);
}
