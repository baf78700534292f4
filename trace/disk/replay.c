#include "trace/disk/replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "trace/disk/xattrs.h"
#include "trace/format/describe.h"

struct Replay {
    const Trace *trace;
    Fd root;
    Cursor cursor;
    Seq *last_use;       /* by inode */
    GHashTable *orphans; /* descriptors of the inodes that are still used without a name */
    uint8_t *zeros;
};

static void close_orphan(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

Replay *replay_new(const Trace *trace, Fd directory)
{
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){trace,
                       directory,
                       cursor_new(trace),
                       g_new0(Seq, trace->last_ino + 1),
                       g_hash_table_new_full(NULL, NULL, NULL, close_orphan),
                       g_malloc0(MAX_WRITE)};
    cursor_seek(&replay->cursor, 0);
    for (Seq seq = 1; seq <= trace->last; seq++)
        replay->last_use[trace_op(trace, seq)->ino] = seq;
    return replay;
}

void replay_free(Replay *replay)
{
    cursor_clear(&replay->cursor);
    g_hash_table_unref(replay->orphans);
    g_free(replay->last_use);
    g_free(replay->zeros);
    g_free(replay);
}

Fd replay_open(Replay *replay, Ino ino, int flags)
{
    gpointer orphan;
    if (g_hash_table_lookup_extended(replay->orphans, GUINT_TO_POINTER(ino), NULL, &orphan))
        return fcntl(GPOINTER_TO_INT(orphan), F_DUPFD_CLOEXEC, 0);
    g_autofree char *path = tree_path(&replay->cursor.tree, ino);
    return openat(replay->root, path ?: "", flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void hold_if_still_used(Replay *replay, Ino ino, Seq seq)
{
    const Inode *inode = tree_inode(&replay->cursor.tree, ino);
    if (!inode || inode->name_count != 1 || replay->last_use[ino] <= seq)
        return;
    const Fd fd = replay_open(replay, ino, S_ISREG(inode->mode) ? O_RDWR : O_RDONLY);
    g_hash_table_insert(replay->orphans, GUINT_TO_POINTER(ino), GINT_TO_POINTER(fd));
}

static int make_inode(const Replay *replay, const Op *op, const OpPaths *paths)
{
    const mode_t mask = umask(0);
    int result;
    if (op->kind == OP_SYMLINK)
        result = symlinkat(paths->new_path, replay->root, paths->path);
    else if (op->kind == OP_MKDIR)
        result = mkdirat(replay->root, paths->path, op->mode & ALLPERMS);
    else
        result = mknodat(replay->root, paths->path, op->mode, 0);
    umask(mask);
    if (result != 0 || (op->uid == geteuid() && op->gid == getegid()))
        return result;
    return fchownat(replay->root, paths->path, op->uid, op->gid, AT_SYMLINK_NOFOLLOW);
}

/* An inode with no name cannot be reached, and nothing will be seen of it. */
static bool is_reachable(const Replay *replay, Ino ino)
{
    return ino == INO_ROOT || tree_link_of(&replay->cursor.tree, ino);
}

static int set_times(Fd root, const char *path, const Op *op)
{
    const struct timespec times[] = {time_to_timespec((int64_t)op->offset),
                                     time_to_timespec((int64_t)op->length)};
    return utimensat(root, path, times, AT_SYMLINK_NOFOLLOW);
}

/* Whether operations `seq` and `seq` + 1 are one O_DSYNC write. */
static bool is_synced_write(const Trace *trace, Seq seq)
{
    if (seq < 1 || seq >= trace->last)
        return false;
    const Op *op = trace_op(trace, seq), *next = op + 1;
    return op->kind == OP_WRITE && next->kind == OP_DSYNC && next->ino == op->ino &&
           next->offset == op->offset && next->length == op->length;
}

static int write_data(const Replay *replay, Fd fd, const Op *op, Seq seq)
{
    const int flags = is_synced_write(replay->trace, seq) ? (op[1].mode ? RWF_SYNC : RWF_DSYNC) : 0;
    const struct iovec data = {(void *)(op->data ?: replay->zeros), op->length};
    errno = ENOSPC; /* if it is cut short */
    return pwritev2(fd, &data, 1, (off_t)op->offset, flags) == (ssize_t)op->length ? 0 : -1;
}

/* msync is the one call that makes just a range durable. */
static int sync_range(Fd fd, Range range)
{
    range.from -= range.from % (uint64_t)getpagesize();
    void *pages = mmap(NULL, range.to - range.from, PROT_READ, MAP_SHARED, fd, (off_t)range.from);
    if (pages == MAP_FAILED)
        return -1;
    return msync(pages, range.to - range.from, MS_SYNC) | munmap(pages, range.to - range.from);
}

static Fd open_subject(Replay *replay, const Op *op)
{
    if (op_class(op) == OP_CLASS_CONTENT || op_has_range(op))
        return replay_open(replay, op->ino, O_RDWR);
    return op_is_sync(op) ? replay_open(replay, op->ino, O_RDONLY) : -1;
}

/* As its system call: 0, or -1 with errno set. */
static int perform(Replay *replay, Seq seq, const OpPaths *paths)
{
    const Op *op = trace_op(replay->trace, seq);
    const Fd root = replay->root;
    const char *path = paths->path;
    if (!op_is_name(op) && !op_is_sync(op) && op_class(op) != OP_CLASS_CONTENT &&
        !is_reachable(replay, op->ino))
        return 0;
    g_auto(Fd) fd = open_subject(replay, op);
    switch (op->kind) {
    case OP_CREATE:
    case OP_MKDIR:
    case OP_SYMLINK:
        return make_inode(replay, op, paths);
    case OP_LINK:
        return linkat(root, path, root, paths->new_path, 0);
    case OP_UNLINK:
    case OP_RMDIR:
        hold_if_still_used(replay, op->ino, seq);
        return unlinkat(root, path, op->kind == OP_RMDIR ? AT_REMOVEDIR : 0);
    case OP_RENAME:
        hold_if_still_used(replay, op->replaced, seq);
        return renameat(root, path, root, paths->new_path);
    case OP_EXCHANGE:
        return renameat2(root, path, root, paths->new_path, RENAME_EXCHANGE);
    case OP_WRITE:
        return write_data(replay, fd, op, seq);
    case OP_TRUNCATE:
        return ftruncate(fd, (off_t)op->length);
    case OP_FALLOCATE:
        return fallocate(fd, (int)op->mode, (off_t)op->offset, (off_t)op->length);
    case OP_CHMOD:
        return fchmodat(root, path, op->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
    case OP_CHOWN:
        return fchownat(root, path, op->uid, op->gid, AT_SYMLINK_NOFOLLOW);
    case OP_UTIMENS:
        return set_times(root, path, op);
    case OP_SETXATTR:
    case OP_REMOVEXATTR:
        return real_xattr_write(root, path, op_xattr(op)) ? 0 : -1;
    case OP_FSYNC:
        return fsync(fd);
    case OP_FDATASYNC:
        return fdatasync(fd);
    case OP_DSYNC:
    case OP_MSYNC:
        return is_synced_write(replay->trace, seq - 1) ? 0 : sync_range(fd, op_range(op));
    case OP_SYNC:
    case OP_SYNCFS:
        return syncfs(root);
    case OP_TMPFILE:
    case OP_VOLUME:
    case OP_SYNC_FILE_RANGE:
        errno = ENOSYS;
        return -1;
    case OP_ACK:
    case OP_FAILED_SYNC:
        break;
    }
    return 0;
}

bool replay_op(Replay *replay, Seq seq, GError **error)
{
    const Op *op = trace_op(replay->trace, seq);
    g_auto(OpPaths) paths = op_paths(&replay->cursor, seq);
    if (op->kind == OP_FAILED_SYNC)
        return fail(error, "a real filesystem cannot be made to fail a sync, as operation %d did",
                    seq);
    if (perform(replay, seq, &paths) != 0) {
        const int cause = errno;
        g_autofree char *described = op_describe(&replay->cursor, seq);
        error_set(error, cause, "cannot replay operation %d, %s", seq, described);
        return false;
    }
    if (replay->last_use[op->ino] == seq)
        g_hash_table_remove(replay->orphans, GUINT_TO_POINTER(op->ino));
    cursor_seek(&replay->cursor, seq);
    return true;
}
