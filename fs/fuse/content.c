/* Requests that read, write and sync. They need no file handle. */
#include <fcntl.h>
#include <limits.h>

#include "fs/fuse/request.h"

/* ENOSYS tells the kernel to open and close without us from now on, and
 * to keep its cache. */
static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    file->keep_cache = true;
    if (backend_of(request)->wants_file_opens)
        ask_to_open(request, file);
    else
        fuse_reply_err(request, ENOSYS);
}

/* A program waits for one page at a time, unless it bypasses the cache. When readahead fails, the
 * kernel tells nobody, and asks again for each page that is wanted. */
static bool is_readahead(size_t size, const struct fuse_file_info *file)
{
    return file && !(file->flags & O_DIRECT) && size > (size_t)getpagesize();
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const Inode *inode = inode_or_reply(request, node);
    if (!inode)
        return;
    const Range range = {MIN((uint64_t)offset, inode->size),
                         MIN((uint64_t)offset + MIN(size, (size_t)MAX_WRITE), inode->size)};
    const Read read = {.kind = READ_DATA, .ino = ino_of(request, node), .range = range};
    if (!is_readahead(size, file)) {
        observe(request, read);
    } else if (!observe_or_withhold(request, read)) {
        fuse_reply_err(request, EIO);
        return;
    }
    const uint8_t *bytes = extents_view(inode->content, range, fs_of(request)->buffer);
    fuse_reply_buf(request, (const char *)bytes, range.to - range.from);
}

static void on_readlink(fuse_req_t request, fuse_ino_t node)
{
    const FsHooks *hooks = &fs_of(request)->hooks;
    if (!hooks->read_link)
        on_read(request, node, PATH_MAX, 0, NULL);
    else if (inode_or_reply(request, node))
        hooks->read_link(hooks->context, ino_of(request, node), pid_of(request),
                         reply_new(request, NULL));
}

static Origin origin_of(Ino ino, const struct fuse_file_info *file)
{
    if (file->writepage)
        return BY_WRITEBACK;
    if (!(file->flags & O_DSYNC) || ino == INO_ACKS)
        return BY_CALL;
    return file->flags & O_DIRECT ? BY_SYNCED_DIRECT_CALL : BY_SYNCED_CALL;
}

static void on_write(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    const Fs *fs = fs_of(request);
    const Ino ino = ino_of(request, node);
    Op op = {.kind = ino == INO_ACKS ? OP_ACK : OP_WRITE,
             .ino = ino,
             .offset = (uint64_t)offset,
             .length = size,
             .data = (const uint8_t *)bytes};
    if (ino == INO_CANARY)
        fs->hooks.canary_written(fs->hooks.context, fs->root);
    const int refusal = ino == INO_CANARY ? 0 : commit_from(request, &op, origin_of(ino, file));
    if (refusal == EPERM)
        refuse_aloud(request, "overwriting $POWERCUT_ACKS (append to it with >>)");
    if (refusal)
        fuse_reply_err(request, refusal);
    else
        fuse_reply_write(request, op.length);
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
    Backend *backend = backend_of(request);
    const Op op = {.kind = data_only ? OP_FDATASYNC : OP_FSYNC,
                   .pid = pid_of(request),
                   .ino = ino_of(request, node)};
    if (!backend->methods->sync)
        fuse_reply_err(request, ENOSYS); /* the kernel then grants each sync without us */
    else if (op.ino == INO_ACKS || op.ino == INO_CANARY)
        fuse_reply_err(request, 0);
    else
        backend->methods->sync(backend, op, reply_new(request, NULL));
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
