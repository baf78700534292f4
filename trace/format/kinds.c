/* The table of the kinds of operation. */
#include "trace/format/kinds.h"

#include <errno.h>

#define ON_NAMES .class = OP_CLASS_NAME, .admit = admit_name_change, .apply = apply_name_change
#define ON_RANGE .has_range = true, .describe = describe_range
#define ON_XATTR                                                                                   \
    .has_data = true, .admit = admit_xattr, .apply = apply_xattr, .describe = describe_xattr
#define ON_INODE .admit = admit_on_inode

const OpType op_types[1 << OP_KIND_BITS] = {
    [OP_CREATE] = {"create", ON_NAMES, .makes_inode = true},
    [OP_MKDIR] = {"mkdir", ON_NAMES, .makes_inode = true},
    [OP_SYMLINK] = {"symlink", ON_NAMES, .makes_inode = true, .has_data = true},
    [OP_LINK] = {"link", ON_NAMES, .has_new_name = true},
    [OP_UNLINK] = {"unlink", ON_NAMES},
    [OP_RMDIR] = {"rmdir", ON_NAMES},
    [OP_RENAME] = {"rename", ON_NAMES, .has_new_name = true},
    [OP_EXCHANGE] = {"exchange", ON_NAMES, .has_new_name = true},
    [OP_WRITE] = {"write", OP_CLASS_CONTENT, ON_RANGE, .has_data = true, .admit = admit_write,
                  .apply = apply_write},
    [OP_TRUNCATE] = {"truncate", OP_CLASS_CONTENT, .admit = admit_truncate, .apply = apply_truncate,
                     .describe = describe_truncate},
    [OP_FALLOCATE] = {"fallocate", OP_CLASS_CONTENT, ON_RANGE, .admit = admit_fallocate,
                      .apply = apply_fallocate},
    [OP_CHMOD] = {"chmod", OP_CLASS_ATTRIBUTE, ON_INODE, .apply = apply_chmod,
                  .describe = describe_chmod},
    [OP_CHOWN] = {"chown", OP_CLASS_ATTRIBUTE, ON_INODE, .apply = apply_chown},
    [OP_UTIMENS] = {"utimens", OP_CLASS_TIMES, ON_INODE, .apply = apply_utimens},
    [OP_FSYNC] = {"fsync", OP_CLASS_SYNC, ON_INODE},
    [OP_FDATASYNC] = {"fdatasync", OP_CLASS_SYNC, ON_INODE},
    [OP_DSYNC] = {"dsync", OP_CLASS_SYNC, ON_RANGE, .admit = admit_range},
    [OP_MSYNC] = {"msync", OP_CLASS_SYNC, ON_RANGE, .admit = admit_range},
    [OP_SYNC] = {"sync", OP_CLASS_SYNC, ON_INODE, .syncs_all = true},
    [OP_SYNCFS] = {"syncfs", OP_CLASS_SYNC, ON_INODE, .syncs_all = true},
    [OP_ACK] = {"ack", OP_CLASS_ACK, .has_data = true, .admit = admit_ack, .apply = apply_write},
    [OP_FAILED_SYNC] = {"failed-sync", OP_CLASS_FAILED_SYNC, .admit = admit_failed_sync,
                        .describe = describe_failed_sync},
    [OP_SETXATTR] = {"setxattr", OP_CLASS_ATTRIBUTE, ON_XATTR},
    [OP_REMOVEXATTR] = {"removexattr", OP_CLASS_ATTRIBUTE, ON_XATTR},
    [OP_TMPFILE] = {"tmpfile", OP_CLASS_NAMELESS, .makes_inode = true, .admit = admit_tmpfile,
                    .apply = apply_tmpfile},
    [OP_VOLUME] = {"volume", OP_CLASS_NAME, .makes_inode = true, .has_data = true,
                   .admit = admit_volume, .apply = apply_volume},
    [OP_SYNC_FILE_RANGE] = {"sync_file_range", OP_CLASS_WRITEBACK, ON_RANGE, .admit = admit_range},
};

OpKind op_kind_named(const char *name)
{
    for (unsigned number = 0; number < G_N_ELEMENTS(op_types); number++)
        if (op_kind_is_known(number) && g_ascii_strcasecmp(name, op_types[number].name) == 0)
            return number;
    return 0;
}

int tree_admit(const Tree *tree, const Op *op)
{
    g_assert(op_kind_is_known(op->kind));
    const OpType *type = &op_types[op->kind];
    if ((op->data && !type->has_data) || (op->name && !op_is_name(op)) ||
        (op->new_name && !type->has_new_name))
        return EINVAL;
    return type->admit(tree, op);
}

void tree_apply(Tree *tree, const Op *op)
{
    g_assert(op_kind_is_known(op->kind));
    if (op_types[op->kind].apply)
        op_types[op->kind].apply(tree, op);
}
