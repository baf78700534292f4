/* Requests that read, write and sync. They need no file handle. */
#include <fcntl.h>
#include <limits.h>

#include "fs/fuse/request.h"

/* Only a stall needs opens. ENOSYS tells the kernel to open and close without us from now on, and
 * to keep its cache. */
static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    file->keep_cache = true;
    if (fs_of(request)->injector)
        reply_open(request, file);
    else
        fuse_reply_err(request, ENOSYS);
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const Inode *inode = inode_or_reply(request, node);
    if (!inode)
        return;
    const Range range = {MIN((uint64_t)offset, inode->size),
                         MIN((uint64_t)offset + MIN(size, (size_t)MAX_WRITE), inode->size)};
    observe(request, (Read){.kind = READ_DATA, .ino = ino_of(request, node), .range = range});
    const uint8_t *bytes = extents_view(inode->content, range, fs_of(request)->buffer);
    fuse_reply_buf(request, (const char *)bytes, range.to - range.from);
}

static void on_readlink(fuse_req_t request, fuse_ino_t node)
{
    on_read(request, node, PATH_MAX, 0, NULL);
}

/* The kernel follows such a write, which may come in pieces, with an fsync that has no range. */
static void expect_sync(fuse_req_t request, const Op *write)
{
    GHashTable *expected = fs_of(request)->synced_writes;
    gpointer thread = GUINT_TO_POINTER(pid_of(request));
    Op *sync = g_hash_table_lookup(expected, thread);
    if (sync && sync->ino == write->ino && op_range(sync).to == write->offset) {
        sync->length += write->length;
        return;
    }
    const Op first = {
        .kind = OP_DSYNC, .ino = write->ino, .offset = write->offset, .length = write->length};
    g_hash_table_insert(expected, thread, g_memdup2(&first, sizeof first));
}

static void on_write(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    const Ino ino = ino_of(request, node);
    const Op op = {.kind = ino == INO_ACKS ? OP_ACK : OP_WRITE,
                   .ino = ino,
                   .offset = (uint64_t)offset,
                   .length = size,
                   .data = (const uint8_t *)bytes};
    /* The thread that set off a writeback may be anywhere by now. */
    const int refusal = fs_commit(fs_of(request), pid_of(request), op, !file->writepage);
    if (refusal == EPERM)
        refuse_aloud(request, "overwriting $POWERCUT_ACKS (append to it with >>)");
    if (refusal) {
        fuse_reply_err(request, refusal);
        return;
    }
    if (file->writepage)
        g_hash_table_add(fs_of(request)->mapped, GUINT_TO_POINTER(ino));
    else if (file->flags & O_DSYNC && ino != INO_ACKS)
        expect_sync(request, &op);
    fuse_reply_write(request, size);
}

static void on_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t length,
                         struct fuse_file_info *file)
{
    fuse_reply_err(request, commit(request, (Op){.kind = OP_FALLOCATE,
                                                 .ino = ino_of(request, node),
                                                 .mode = (uint32_t)mode,
                                                 .offset = (uint64_t)offset,
                                                 .length = (uint64_t)length}));
}

static void on_fsync(fuse_req_t request, fuse_ino_t node, int data_only,
                     struct fuse_file_info *file)
{
    Fs *fs = fs_of(request);
    Op op = {.kind = data_only ? OP_FDATASYNC : OP_FSYNC, .ino = ino_of(request, node)};
    g_autofree Op *expected = NULL;
    g_hash_table_steal_extended(fs->synced_writes, GUINT_TO_POINTER(pid_of(request)), NULL,
                                (gpointer *)&expected);
    if (expected && expected->ino == op.ino) {
        op = *expected;
        op.mode = !data_only;
    } else if (data_only && fs->actors &&
               g_hash_table_contains(fs->mapped, GUINT_TO_POINTER(op.ino))) {
        if (!fs->sync_inspector)
            fs->sync_inspector = g_thread_pool_new(inspect_mapped_sync, fs, -1, false, NULL);
        const MappedSync sync = {request, op.ino};
        g_thread_pool_push(fs->sync_inspector, g_memdup2(&sync, sizeof sync), NULL);
        return;
    }
    fuse_reply_err(request, op.ino == INO_ACKS ? 0 : commit(request, op));
}

void add_content_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->open = on_open;
    handlers->read = on_read;
    handlers->readlink = on_readlink;
    handlers->write = on_write;
    handlers->fallocate = on_fallocate;
    handlers->fsync = on_fsync;
    handlers->fsyncdir = on_fsync;
}
