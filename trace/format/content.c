/* The operations on a file's bytes. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "trace/format/kinds.h"
#include "util/text.h"

int admit_truncate(const Tree *tree, const Op *op)
{
    const Inode *inode = tree_inode(tree, op->ino);
    if (!inode)
        return ENOENT;
    if ((op->kind == OP_ACK) != (op->ino == INO_ACKS))
        return EPERM;
    if (!S_ISREG(inode->mode))
        return EINVAL;
    return op->offset > MAX_FILE_SIZE || op->length > MAX_FILE_SIZE - op->offset ? EFBIG : 0;
}

int admit_range(const Tree *tree, const Op *op)
{
    return admit_truncate(tree, op) ?: (op->length ? 0 : EINVAL);
}

int admit_write(const Tree *tree, const Op *op)
{
    return admit_range(tree, op) ?: (op->length <= MAX_WRITE ? 0 : EINVAL);
}

int admit_ack(const Tree *tree, const Op *op)
{
    const bool appends = op->data && op->offset == tree_inode(tree, INO_ACKS)->size;
    return admit_write(tree, op) ?: (appends ? 0 : EPERM);
}

int admit_fallocate(const Tree *tree, const Op *op)
{
    const uint32_t known = FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE;
    return admit_range(tree, op) ?: (op->mode & ~known ? EOPNOTSUPP : 0);
}

int admit_failed_sync(const Tree *tree, const Op *op)
{
    const bool fits = op->offset <= MAX_FILE_SIZE && op->length <= MAX_FILE_SIZE;
    return admit_on_inode(tree, op) ?: (fits ? 0 : EFBIG);
}

void apply_write(Tree *tree, const Op *op)
{
    Inode *inode = tree_modify(tree, op->ino, op->time);
    extents_put(&inode->content, op_range(op), op->data);
    inode_allocate(inode, range_in_blocks(op_range(op)), BLOCK_WRITTEN);
    inode->size = MAX(inode->size, op_range(op).to);
}

void apply_truncate(Tree *tree, const Op *op)
{
    inode_resize(tree_modify(tree, op->ino, op->time), op->length);
}

static void reserve_holes(Inode *inode, Range blocks)
{
    while (!range_is_empty(blocks)) {
        const Range taken = intervals_next(inode->allocation, blocks);
        const bool is_last = range_is_empty(taken);
        inode_allocate(inode, (Range){blocks.from, is_last ? blocks.to : taken.from},
                       BLOCK_RESERVED);
        blocks.from = is_last ? blocks.to : taken.to;
    }
}

void apply_fallocate(Tree *tree, const Op *op)
{
    Inode *inode = tree_modify(tree, op->ino, op->time);
    const Range range = op_range(op);
    if (op_fallocate_zeroes(op)) {
        const Range whole = {range_in_blocks((Range){0, range.from}).to,
                             range.to / BLOCK_BYTES * BLOCK_BYTES};
        extents_put(&inode->content, range, NULL);
        inode_allocate(inode, whole, BLOCK_HOLE);
    }
    if (!(op->mode & FALLOC_FL_PUNCH_HOLE))
        reserve_holes(inode, range_in_blocks(range));
    if (op_fallocate_grows(op))
        inode->size = MAX(inode->size, op_range(op).to);
}

bool op_fallocate_zeroes(const Op *op)
{
    return op->mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
}

bool op_fallocate_grows(const Op *op)
{
    return !(op->mode & FALLOC_FL_KEEP_SIZE);
}

void describe_range(GString *text, const Op *op)
{
    g_string_append_printf(text, ", %" PRIu64 " byte%s at %" PRIu64, op->length, plural(op->length),
                           op->offset);
}

void describe_truncate(GString *text, const Op *op)
{
    g_string_append_printf(text, " to %" PRIu64 " bytes", op->length);
}

void describe_failed_sync(GString *text, const Op *op)
{
    g_string_append_printf(text, " (%s)", strerrorname_np((int)op->error) ?: "an error");
}
