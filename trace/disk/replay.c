#include "trace/disk/replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "trace/disk/export.h"
#include "trace/disk/xattrs.h"
#include "trace/format/acl.h"
#include "trace/format/describe.h"

struct Replay {
    const Trace *trace;
    Fd roots[MAX_VOLUMES];
    Cursor cursor;
    Seq *last_use;       /* by inode */
    GHashTable *orphans; /* descriptors of the inodes that are still used without a name */
    uint8_t *zeros;
};

static void close_orphan(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

Replay *replay_new(const Trace *trace, const Fd *roots)
{
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){.trace = trace,
                       .cursor = cursor_new(trace),
                       .last_use = g_new0(Seq, trace->last_ino + 1),
                       .orphans = g_hash_table_new_full(NULL, NULL, NULL, close_orphan),
                       .zeros = g_malloc0(MAX_WRITE)};
    memcpy(replay->roots, roots, trace->volumes->len * sizeof *roots);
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

guint trace_volume_index(const Trace *trace, Ino root)
{
    guint index = 0;
    while (g_array_index(trace->volumes, TraceVolume, index).root != root)
        index++;
    return index;
}

static Fd root_of(const Replay *replay, Ino volume)
{
    return replay->roots[trace_volume_index(replay->trace, volume)];
}

/* Where an operation acts. The paths are relative to the root of its volume. */
typedef struct {
    Fd root;
    const char *path, *new_path;
} Place;

static Place place_of(const Replay *replay, const Op *op, const OpPaths *paths)
{
    const Tree *tree = &replay->cursor.tree;
    return (Place){.root = root_of(replay, op->volume),
                   .path = path_in_volume(tree, op->volume, paths->path),
                   .new_path = op_has_new_name(op)
                                   ? path_in_volume(tree, op->volume, paths->new_path)
                                   : paths->new_path};
}

Fd replay_open(Replay *replay, Ino ino, int flags)
{
    gpointer orphan;
    if (g_hash_table_lookup_extended(replay->orphans, GUINT_TO_POINTER(ino), NULL, &orphan))
        return fcntl(GPOINTER_TO_INT(orphan), F_DUPFD_CLOEXEC, 0);
    const Tree *tree = &replay->cursor.tree;
    g_autofree char *path = tree_path(tree, ino);
    const Ino volume = tree_inode(tree, ino)->volume;
    return openat(root_of(replay, volume), path ? path_in_volume(tree, volume, path) : "",
                  flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void hold_if_still_used(Replay *replay, Ino ino, Seq seq)
{
    const Inode *inode = tree_inode(&replay->cursor.tree, ino);
    if (!inode || inode->name_count != 1 || replay->last_use[ino] <= seq)
        return;
    const Fd fd = replay_open(replay, ino, S_ISREG(inode->mode) ? O_RDWR : O_RDONLY);
    g_hash_table_insert(replay->orphans, GUINT_TO_POINTER(ino), GINT_TO_POINTER(fd));
}

static int make_inode(const Op *op, Place place)
{
    const mode_t mask = umask(0);
    int result;
    if (op->kind == OP_SYMLINK)
        result = symlinkat(place.new_path, place.root, place.path);
    else if (op->kind == OP_MKDIR)
        result = mkdirat(place.root, place.path, op->mode & ALLPERMS);
    else
        result = mknodat(place.root, place.path, op->mode, 0);
    umask(mask);
    if (result != 0 || (op->uid == geteuid() && op->gid == getegid()))
        return result;
    return fchownat(place.root, place.path, op->uid, op->gid, AT_SYMLINK_NOFOLLOW);
}

static int make_nameless(Replay *replay, const Op *op)
{
    g_auto(Fd) dir = replay_open(replay, op->dir, O_PATH);
    const Fd fd = openat(dir, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    g_hash_table_insert(replay->orphans, GUINT_TO_POINTER(op->ino), GINT_TO_POINTER(fd));
    const bool is_ours = op->uid == geteuid() && op->gid == getegid();
    return is_ours || fchown(fd, op->uid, op->gid) == 0 ? fchmod(fd, op->mode & ALLPERMS) : -1;
}

static int give_first_name(Replay *replay, const Op *op, Place place)
{
    g_auto(Fd) fd = replay_open(replay, op->ino, O_RDONLY);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_hash_table_remove(replay->orphans, GUINT_TO_POINTER(op->ino));
    return linkat(AT_FDCWD, path, place.root, place.new_path, AT_SYMLINK_FOLLOW);
}

static int set_attribute(const Op *op, Place place)
{
    const struct timespec times[] = {time_to_timespec((int64_t)op->offset),
                                     time_to_timespec((int64_t)op->length)};
    if (op->kind == OP_CHMOD)
        return fchmodat(place.root, place.path, op->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
    if (op->kind == OP_CHOWN)
        return fchownat(place.root, place.path, op->uid, op->gid, AT_SYMLINK_NOFOLLOW);
    if (op->kind == OP_UTIMENS)
        return utimensat(place.root, place.path, times, AT_SYMLINK_NOFOLLOW);
    return real_xattr_write(place.root, place.path, op_xattr(op)) ? 0 : -1;
}

/* Only a regular file can get a name again. Of any other, nothing will be seen. */
static int set_attribute_of_nameless(Replay *replay, const Op *op)
{
    const struct timespec times[] = {time_to_timespec((int64_t)op->offset),
                                     time_to_timespec((int64_t)op->length)};
    if (!S_ISREG(tree_inode(&replay->cursor.tree, op->ino)->mode))
        return 0;
    g_auto(Fd) fd = replay_open(replay, op->ino, O_RDONLY);
    if (op->kind == OP_CHMOD)
        return fchmod(fd, op->mode & ALLPERMS);
    if (op->kind == OP_CHOWN)
        return fchown(fd, op->uid, op->gid);
    if (op->kind == OP_UTIMENS)
        return futimens(fd, times);
    const Xattr xattr = op_xattr(op);
    g_autofree uint8_t *value = g_memdup2(xattr.value, xattr.size);
    if (value && is_access_acl(xattr.name))
        acl_set_mode(value, xattr.size, tree_inode(&replay->cursor.tree, op->ino)->mode);
    return xattr.value ? fsetxattr(fd, xattr.name, value, xattr.size, 0)
                       : fremovexattr(fd, xattr.name);
}

static int sync_volumes(const Replay *replay)
{
    for (guint i = 0; i < replay->trace->volumes->len; i++)
        if (syncfs(replay->roots[i]) != 0)
            return -1;
    return 0;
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
    const Place place = place_of(replay, op, paths);
    const Fd root = place.root;
    const char *path = place.path;
    g_auto(Fd) fd = open_subject(replay, op);
    switch (op->kind) {
    case OP_CREATE:
    case OP_MKDIR:
    case OP_SYMLINK:
        return make_inode(op, place);
    case OP_LINK:
        return op->name ? linkat(root, path, root, place.new_path, 0)
                        : give_first_name(replay, op, place);
    case OP_UNLINK:
    case OP_RMDIR:
        hold_if_still_used(replay, op->ino, seq);
        return unlinkat(root, path, op->kind == OP_RMDIR ? AT_REMOVEDIR : 0);
    case OP_RENAME:
        hold_if_still_used(replay, op->replaced, seq);
        return renameat(root, path, root, place.new_path);
    case OP_EXCHANGE:
        return renameat2(root, path, root, place.new_path, RENAME_EXCHANGE);
    case OP_WRITE:
        return write_data(replay, fd, op, seq);
    case OP_TRUNCATE:
        return ftruncate(fd, (off_t)op->length);
    case OP_FALLOCATE:
        return fallocate(fd, (int)op->mode, (off_t)op->offset, (off_t)op->length);
    case OP_CHMOD:
    case OP_CHOWN:
    case OP_UTIMENS:
    case OP_SETXATTR:
    case OP_REMOVEXATTR:
        return op->ino == INO_ROOT || tree_link_of(&replay->cursor.tree, op->ino)
                   ? set_attribute(op, place)
                   : set_attribute_of_nameless(replay, op);
    case OP_FSYNC:
        return fsync(fd);
    case OP_FDATASYNC:
        return fdatasync(fd);
    case OP_DSYNC:
    case OP_MSYNC:
        return is_synced_write(replay->trace, seq - 1) ? 0 : sync_range(fd, op_range(op));
    case OP_SYNC:
        return sync_volumes(replay);
    case OP_SYNCFS:
        return syncfs(root);
    case OP_TMPFILE:
        return make_nameless(replay, op);
    case OP_SYNC_FILE_RANGE:
        return sync_file_range(fd, (off_t)op->offset, (off_t)op->length, op->mode);
    case OP_VOLUME: /* only in the starting tree */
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
