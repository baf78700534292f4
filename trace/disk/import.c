#include "trace/disk/import.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "trace/disk/allocation.h"
#include "trace/disk/xattrs.h"
#include "util/hash.h"
#include "util/interrupt.h"

typedef struct {
    Tree *tree;
    Writer *writer;
    dev_t device;
    GHashTable *linked;  /* real inodes with several names, to ours */
    GHashTable *claimed; /* inodes of the tree that a real one has been matched with */
    Ino last_known;
    uint8_t *buffer, *old_buffer;
} Import;

static bool commit(Import *import, Op op)
{
    errno = interrupt_signal() ? EINTR : writer_commit(import->writer, import->tree, &op);
    return errno == 0;
}

/* Commits the runs of blocks in the buffer that differ from what the inode has at `range`. */
static bool import_chunk(Import *import, Ino ino, Range range)
{
    const uint64_t length = range.to - range.from;
    const uint8_t *old =
        extents_view(tree_inode(import->tree, ino)->content, range, import->old_buffer);
    for (uint64_t start = 0, end; start < length; start = end + BLOCK_BYTES) {
        for (end = start; end < length && memcmp(old + end, import->buffer + end,
                                                 MIN(BLOCK_BYTES, length - end)) != 0;)
            end = MIN(end + BLOCK_BYTES, length);
        if (end > start && !commit(import, (Op){.kind = OP_WRITE,
                                                .ino = ino,
                                                .offset = range.from + start,
                                                .length = end - start,
                                                .data = import->buffer + start}))
            return false;
    }
    return true;
}

static bool import_content(Import *import, Fd fd, Ino ino, uint64_t size)
{
    for (uint64_t at = 0; at < size;) {
        const off_t data = lseek(fd, (off_t)at, SEEK_DATA);
        const Span known = extents_span(tree_inode(import->tree, ino)->content, (Range){at, size});
        if (data < 0 && errno != ENXIO)
            return false;
        if (!known.bytes) /* skips what is a hole in both */
            at = MIN(at + known.length, data < 0 ? size : (uint64_t)data);
        const ssize_t count =
            pread(fd, import->buffer, MIN((uint64_t)MAX_WRITE, size - at), (off_t)at);
        if (count <= 0)
            return count == 0;
        if (!import_chunk(import, ino, (Range){at, at + (uint64_t)count}))
            return false;
        at += (uint64_t)count;
    }
    return true;
}

/* What the bytes did not bring: zeros that were written, and blocks that are reserved. */
static bool import_allocation(Import *import, Fd fd, Ino ino, uint64_t size)
{
    g_auto(Intervals) real = real_allocation(fd);
    for (Range rest = {0, MAX_FILE_SIZE}, run; !range_is_empty(run = intervals_next(real, rest));
         rest.from = run.to) {
        const Range known = intervals_next(tree_inode(import->tree, ino)->allocation, run);
        if (!range_is_empty(known) && known.from == run.from) {
            run = known;
            continue;
        }
        run.to = range_is_empty(known) ? run.to : known.from;
        Op op = {.kind = OP_FALLOCATE,
                 .ino = ino,
                 .mode = FALLOC_FL_KEEP_SIZE,
                 .offset = run.from,
                 .length = run.to - run.from};
        if (intervals_at(real, run.from) == BLOCK_WRITTEN && run.from < size) {
            run.to = MIN(run.to, run.from + MAX_WRITE);
            op = (Op){.kind = OP_WRITE,
                      .ino = ino,
                      .offset = run.from,
                      .length = MIN(run.to, size) - run.from};
        }
        if (!commit(import, op))
            return false;
    }
    return true;
}

static bool import_file(Import *import, Fd dir, const char *name, Ino ino, uint64_t size)
{
    g_auto(Fd) fd = file_open_unnoticed(dir, name, 0);
    if (fd < 0 || !import_content(import, fd, ino, size))
        return false;
    if (tree_inode(import->tree, ino)->size != size &&
        !commit(import, (Op){.kind = OP_TRUNCATE, .ino = ino, .length = size}))
        return false;
    return ino <= import->last_known || import_allocation(import, fd, ino, size);
}

static bool import_xattrs(Import *import, Fd dir, const char *name, Ino ino)
{
    g_auto(RealXattrs) real;
    if (!real_xattrs_read(&real, dir, name))
        return false;
    g_autoptr(GPtrArray) changed = xattrs_diff(tree_inode(import->tree, ino), &real.holder);
    for (guint i = 0; i < changed->len; i++) {
        const Xattr *xattr = inode_xattr(&real.holder, changed->pdata[i]);
        g_autoptr(GBytes) data = xattr_pack(xattr ? *xattr : (Xattr){.name = changed->pdata[i]});
        if (!commit(import, (Op){.kind = xattr ? OP_SETXATTR : OP_REMOVEXATTR,
                                 .ino = ino,
                                 .data = g_bytes_get_data(data, NULL),
                                 .length = g_bytes_get_size(data)}))
            return false;
    }
    return true;
}

static bool import_attributes(Import *import, Ino ino, const struct stat *status)
{
    const Inode known = *tree_inode(import->tree, ino);
    const Op times = {.kind = OP_UTIMENS,
                      .ino = ino,
                      .time = time_from_timespec(status->st_ctim),
                      .offset = (uint64_t)time_from_timespec(status->st_atim),
                      .length = (uint64_t)time_from_timespec(status->st_mtim)};
    return (known.mode == status->st_mode ||
            commit(import, (Op){.kind = OP_CHMOD, .ino = ino, .mode = status->st_mode})) &&
           ((known.uid == status->st_uid && known.gid == status->st_gid) ||
            commit(import, (Op){.kind = OP_CHOWN,
                                .ino = ino,
                                .uid = status->st_uid,
                                .gid = status->st_gid})) &&
           (ino <= import->last_known || commit(import, times));
}

static bool remove_name(Import *import, Ino dir, const char *name)
{
    const Ino ino = tree_lookup(import->tree, dir, name);
    for (const Edge *entry;
         ino && (entry = map_ceiling(tree_inode(import->tree, ino)->entries, &(uint64_t){0}));) {
        g_autofree char *inner = g_strdup(entry->name);
        if (!remove_name(import, ino, inner))
            return false;
    }
    return !ino ||
           commit(import,
                  (Op){.kind = S_ISDIR(tree_inode(import->tree, ino)->mode) ? OP_RMDIR : OP_UNLINK,
                       .ino = ino,
                       .dir = dir,
                       .name = name});
}

static bool import_link(Import *import, Op op, Ino known)
{
    if (tree_lookup(import->tree, op.dir, op.name) == known)
        return true;
    if (!remove_name(import, op.dir, op.name))
        return false;
    const Edge *link = tree_link_of(import->tree, known);
    return commit(import, (Op){.kind = OP_LINK,
                               .ino = known,
                               .dir = link->ino,
                               .name = link->name,
                               .new_dir = op.dir,
                               .new_name = op.name,
                               .time = tree_inode(import->tree, known)->ctime});
}

/* Gives the name an inode of the right type, and sets op->ino to it. */
static bool provide_inode(Import *import, Fd dir, Op *op)
{
    op->kind = S_ISDIR(op->mode) ? OP_MKDIR : OP_CREATE;
    op->ino = tree_lookup(import->tree, op->dir, op->name);
    const Inode *old = tree_inode(import->tree, op->ino);
    bool fits = old && (old->mode & S_IFMT) == (op->mode & S_IFMT) &&
                g_hash_table_add(import->claimed, GUINT_TO_POINTER(op->ino));
    if (S_ISLNK(op->mode)) {
        const ssize_t length = readlinkat(dir, op->name, (char *)import->buffer, PATH_MAX);
        if (length < 0)
            return false;
        op->kind = OP_SYMLINK;
        op->data = import->buffer;
        op->length = (uint64_t)length;
        g_autofree char *old_target = fits ? inode_text(old) : NULL;
        fits = fits && old->size == op->length && memcmp(old_target, op->data, op->length) == 0;
    }
    if (fits)
        return true;
    op->ino = import->tree->last_ino + 1;
    return remove_name(import, op->dir, op->name) && commit(import, *op);
}

static bool import_directory(Import *import, Fd fd, const char *path, Ino ino, GError **error);

static bool import_entry(Import *import, Fd dir, const char *path, Op op, GError **error)
{
    struct stat status;
    if (fstatat(dir, op.name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (S_ISDIR(status.st_mode) && status.st_dev != import->device)
        return fail(error, "%s is another filesystem, which a recording cannot cover", path);
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail(error, "%s is a device, which a trace cannot hold", path);
    const Hash identity = HASH_OF(status.st_dev, status.st_ino);
    const Ino known = GPOINTER_TO_UINT(g_hash_table_lookup(import->linked, &identity));
    if (known)
        return import_link(import, op, known) ||
               fail_errno(error, "cannot copy %s into the trace", path);
    op.mode = status.st_mode;
    op.uid = status.st_uid;
    op.gid = status.st_gid;
    bool ok = provide_inode(import, dir, &op);
    if (!ok && errno == EMLINK)
        return fail(error, "%s lies deeper than the limit of %d directories", path, MAX_DEPTH);
    if (ok && S_ISREG(op.mode))
        ok = import_file(import, dir, op.name, op.ino, (uint64_t)status.st_size);
    if (ok && S_ISDIR(op.mode)) {
        g_auto(Fd) inner = openat(dir, op.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (!import_directory(import, inner, path, op.ino, error))
            return false;
    } else if (status.st_nlink > 1) {
        g_hash_table_insert(import->linked, hash_key(identity), GUINT_TO_POINTER(op.ino));
    }
    return (ok && import_xattrs(import, dir, op.name, op.ino) &&
            import_attributes(import, op.ino, &status)) ||
           fail_errno(error, "cannot copy %s into the trace", path);
}

static bool remove_absent(Import *import, Fd fd, Ino dir)
{
    MAP_EACH (Edge, entry, tree_inode(import->tree, dir)->entries) {
        struct stat status;
        g_autofree char *name = g_strdup(entry.item->name);
        if (!name_is_volume(name) && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 &&
            !remove_name(import, dir, name))
            return false;
    }
    return true;
}

static bool import_directory(Import *import, Fd fd, const char *path, Ino ino, GError **error)
{
    g_autoptr(GPtrArray) names = fd < 0 ? NULL : file_list(fd);
    if (!names || !remove_absent(import, fd, ino))
        return fail_errno(error, "cannot read %s", path);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (name_is_reserved(import->tree, ino, name))
            continue;
        if (!import_entry(import, fd, inner, (Op){.dir = ino, .name = name}, error))
            return false;
    }
    return true;
}

static bool import_root(Tree *tree, Writer *writer, Ino root, Ino last_known, Fd directory,
                        const char *path, GError **error)
{
    const char *shown = path ?: ".";
    struct stat status;
    if (fstat(directory, &status) != 0)
        return fail_errno(error, "cannot read %s", shown);
    g_autoptr(GHashTable) linked = hash_table_new(NULL);
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
    g_autofree uint8_t *buffers = g_malloc(2 * MAX_WRITE);
    Import import = {.tree = tree,
                     .writer = writer,
                     .device = status.st_dev,
                     .linked = linked,
                     .claimed = claimed,
                     .last_known = last_known,
                     .buffer = buffers,
                     .old_buffer = buffers + MAX_WRITE};
    return import_directory(&import, directory, shown, root, error) &&
           ((import_xattrs(&import, directory, ".", root) &&
             import_attributes(&import, root, &status)) ||
            fail_errno(error, "cannot copy %s into the trace", shown));
}

bool tree_import(Tree *tree, Writer *writer, Fd directory, const char *path, GError **error)
{
    return import_root(tree, writer, INO_ROOT,
                       tree->last_ino > INO_ACKS ? tree->last_ino : INO_NONE, directory, path,
                       error);
}

Ino tree_import_volume(Tree *tree, Writer *writer, Fd directory, const char *path, const char *link,
                       GError **error)
{
    const Op op = {.kind = OP_VOLUME,
                   .dir = INO_ROOT,
                   .name = path,
                   .ino = tree->last_ino + 1,
                   .mode = S_IFDIR,
                   .data = (const uint8_t *)link,
                   .length = link ? strlen(link) : 0};
    errno = writer_commit(writer, tree, &op);
    if (errno) {
        error_set(error, errno, "cannot copy %s into the trace", path);
        return INO_NONE;
    }
    return import_root(tree, writer, op.ino, INO_NONE, directory, path, error) ? op.ino : INO_NONE;
}

bool tree_import_again(Tree *tree, Writer *writer, Ino volume, Fd directory, GError **error)
{
    return import_root(tree, writer, volume, tree->last_ino, directory, NULL, error);
}
