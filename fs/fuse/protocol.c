/* Requests as the kernel sends them: for what libfuse does not know, and for putting one off. */
#include <fcntl.h>
#include <linux/fuse.h>

#include "fs/fuse/request.h"

/* It has the form of a CREATE of the name "/". */
enum { OPCODE_TMPFILE = 51 };

/* The kernel takes our answer, and ignores libfuse's, which can ask only for what libfuse knows. */
static void answer_init(Fs *fs, const struct fuse_in_header *header)
{
    const struct fuse_init_in *offer = (const void *)(header + 1);
    /* Not the writeback cache, which merges and reorders writes. */
    uint32_t wanted = FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_MAX_PAGES | FUSE_ASYNC_DIO |
                      FUSE_DONT_MASK | FUSE_HANDLE_KILLPRIV_V2;
    if (!fs->hooks.read_link)
        wanted |= FUSE_CACHE_SYMLINKS;
    if (!fs->hooks.amend_status) /* ACLs bring the kernel's checks of permissions along */
        wanted |= FUSE_POSIX_ACL;
    const struct {
        struct fuse_out_header header;
        struct fuse_init_out body;
    } answer = {
        .header = {.len = sizeof answer, .unique = header->unique},
        .body = {.major = FUSE_KERNEL_VERSION,
                 .minor = FUSE_KERNEL_MINOR_VERSION,
                 .max_readahead = offer->max_readahead,
                 .flags = wanted & offer->flags,
                 .max_write = MAX_WRITE,
                 .max_pages = (uint16_t)(MAX_WRITE / getpagesize()),
                 .time_gran = 1,
                 /* Writeback of mapped pages is then queued at once, ahead of the sync that follows
                    it. */
                 .max_background = UINT16_MAX,
                 .congestion_threshold =
                     fs->hooks.canary_written ? CONGESTION_THRESHOLD : UINT16_MAX},
    };
    fs->drops_set_id = write(fs_device(fs), &answer, sizeof answer) > 0 &&
                       answer.body.flags & FUSE_HANDLE_KILLPRIV_V2;
}

static ArrivalKind kind_of(const struct fuse_in_header *header, Ino ino)
{
    const struct fuse_write_in *write = (const void *)(header + 1);
    const struct fuse_setattr_in *setattr = (const void *)(header + 1);
    switch (header->opcode) {
    case FUSE_GETATTR:
    case FUSE_OPEN:
    case FUSE_OPENDIR:
        return ARRIVAL_WALK;
    case FUSE_WRITE:
        if (write->write_flags & FUSE_WRITE_CACHE)
            return ARRIVAL_WRITEBACK;
        if (ino == INO_ACKS)
            return ARRIVAL_ACK;
        return write->flags & O_DIRECT ? ARRIVAL_DIRECT_WRITE : ARRIVAL_CHANGE;
    case FUSE_SETATTR:
        return setattr->valid & FATTR_SIZE ? ARRIVAL_TRUNCATE : ARRIVAL_CHANGE;
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
        return ARRIVAL_SYNC;
    case FUSE_LINK:
        return ARRIVAL_LINK;
    case FUSE_SYMLINK:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
    case FUSE_RENAME:
    case FUSE_RENAME2:
    case FUSE_CREATE:
    case FUSE_FALLOCATE:
    case FUSE_SETXATTR:
    case FUSE_REMOVEXATTR:
        return ARRIVAL_CHANGE;
    default:
        return ARRIVAL_OTHER;
    }
}

static void handle(Fs *fs, const struct fuse_in_header *header)
{
    if (header->opcode == FUSE_SETATTR)
        fs->setattr_flags = ((const struct fuse_setattr_in *)(const void *)(header + 1))->valid;
    fuse_session_process_buf(fs->session,
                             &(struct fuse_buf){.mem = (void *)header, .size = header->len});
}

void serve_raw(Fs *fs, void *bytes)
{
    struct fuse_in_header *header = bytes;
    if (header->opcode == FUSE_INIT)
        answer_init(fs, header);
    if (header->opcode == OPCODE_TMPFILE)
        header->opcode = FUSE_CREATE;
    const struct fuse_link_in *link = (const void *)(header + 1);
    const uint64_t node = header->opcode == FUSE_LINK ? link->oldnodeid : header->nodeid;
    const Ino ino = node == FUSE_ROOT_ID ? fs->root : (Ino)node;
    const Arrival arrival = {.kind = kind_of(header, ino),
                             .ino = ino,
                             .pid = header->pid,
                             .size = header->len,
                             .fs = fs,
                             .bytes = bytes};
    if (header->opcode == FUSE_RELEASEDIR && fs->hooks.canary_written &&
        fs->releases_held < CONGESTION_THRESHOLD) {
        fs->releases_held++;
        g_queue_push_tail(&fs->congestion, arrival_keep(&arrival));
        return;
    }
    while (header->opcode == FUSE_FSYNC && ino == INO_CANARY && fs->congestion.length)
        arrival_handle(g_queue_pop_head(&fs->congestion));
    if (!fs->hooks.defer || ino == INO_CANARY || !fs->hooks.defer(fs->hooks.context, &arrival))
        handle(fs, header);
}

Arrival *arrival_keep(const Arrival *arrival)
{
    Arrival *kept = g_memdup2(arrival, sizeof *arrival);
    kept->bytes = g_memdup2(arrival->bytes, arrival->size);
    return kept;
}

void arrival_handle(Arrival *kept)
{
    handle(kept->fs, kept->bytes);
    arrival_free(kept);
}

void arrival_free(Arrival *kept)
{
    g_free((void *)kept->bytes);
    g_free(kept);
}
