#include "trace/import.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "util/hash.h"
#include "util/interrupt.h"

typedef struct {
    Tree *tree;
    Writer *writer;
    const char *root;
    dev_t device;
    GHashTable *linked; /* real inodes with several names, to ours */
    uint8_t *buffer;
    bool has_noted_attributes;
} Import;

static bool commit(Import *import, Op op)
{
    errno = interrupt_signal() ? EINTR : writer_commit(import->writer, import->tree, &op);
    return errno == 0;
}

static bool import_content(Import *import, Fd fd, Ino ino, uint64_t size)
{
    for (off_t at = 0; (uint64_t)at < size;) {
        at = lseek(fd, at, SEEK_DATA);
        if (at < 0)
            return errno == ENXIO;
        const ssize_t count = pread(fd, import->buffer, MAX_WRITE, at);
        if (count <= 0)
            return count == 0;
        const Op write = {.kind = OP_WRITE,
                          .ino = ino,
                          .offset = (uint64_t)at,
                          .length = (uint64_t)count,
                          .data = import->buffer};
        if (!bytes_are_zero(write.data, write.length) && !commit(import, write))
            return false;
        at += count;
    }
    return true;
}

static void note_attributes(Import *import, Fd fd, const char *path)
{
    char names[256];
    const ssize_t size = import->has_noted_attributes ? 0 : flistxattr(fd, names, sizeof names);
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (!g_str_has_prefix(name, "security.") && !import->has_noted_attributes) {
            note("%s has extended attributes or an ACL, which the mount does not show", path);
            import->has_noted_attributes = true;
        }
}

static bool import_file(Import *import, Fd dir, const char *name, const char *path, Ino ino,
                        uint64_t size)
{
    g_auto(Fd) fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    note_attributes(import, fd, path);
    return import_content(import, fd, ino, size) &&
           (tree_inode(import->tree, ino)->size == size ||
            commit(import, (Op){.kind = OP_TRUNCATE, .ino = ino, .length = size}));
}

static bool import_times(Import *import, Ino ino, const struct stat *status)
{
    return commit(import, (Op){.kind = OP_UTIMENS,
                               .ino = ino,
                               .time = time_from_timespec(status->st_ctim),
                               .offset = (uint64_t)time_from_timespec(status->st_atim),
                               .length = (uint64_t)time_from_timespec(status->st_mtim)});
}

static bool import_symlink(Import *import, Fd dir, const char *path, Op op)
{
    const ssize_t length = readlinkat(dir, op.name, (char *)import->buffer, PATH_MAX);
    op.kind = OP_SYMLINK;
    op.data = import->buffer;
    op.length = (uint64_t)length;
    g_autofree char *target = path_resolve(path);
    if (!path_is_within(target, import->root) && g_file_test(target, G_FILE_TEST_IS_DIR))
        note("%s leads out of %s: what is done there is neither recorded nor shielded from a "
             "checker",
             path, import->root);
    return length >= 0 && commit(import, op);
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
    if (known) {
        const Edge *link = tree_link_of(import->tree, known);
        return commit(import, (Op){.kind = OP_LINK,
                                   .ino = known,
                                   .dir = link->ino,
                                   .name = link->name,
                                   .new_dir = op.dir,
                                   .new_name = op.name,
                                   .time = time_from_timespec(status.st_ctim)}) ||
               fail_errno(error, "cannot copy %s into the trace", path);
    }
    op.kind = S_ISDIR(status.st_mode) ? OP_MKDIR : OP_CREATE;
    op.ino = import->tree->last_ino + 1;
    op.mode = status.st_mode;
    op.uid = status.st_uid;
    op.gid = status.st_gid;
    bool ok = S_ISLNK(op.mode) ? import_symlink(import, dir, path, op) : commit(import, op);
    if (!ok && errno == EMLINK)
        return fail(error, "%s lies deeper than the limit of %d directories", path, MAX_DEPTH);
    if (ok && S_ISREG(op.mode))
        ok = import_file(import, dir, op.name, path, op.ino, (uint64_t)status.st_size);
    if (ok && S_ISDIR(op.mode)) {
        g_auto(Fd) inner = openat(dir, op.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (!import_directory(import, inner, path, op.ino, error))
            return false;
    } else if (status.st_nlink > 1) {
        g_hash_table_insert(import->linked, hash_key(identity), GUINT_TO_POINTER(op.ino));
    }
    return (ok && import_times(import, op.ino, &status)) ||
           fail_errno(error, "cannot copy %s into the trace", path);
}

static bool import_directory(Import *import, Fd fd, const char *path, Ino ino, GError **error)
{
    g_autoptr(GPtrArray) names = fd < 0 ? NULL : file_list(fd);
    if (!names)
        return fail_errno(error, "cannot read %s", path);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (ino == INO_ROOT && g_str_has_prefix(name, ".powercut-"))
            continue;
        if (!import_entry(import, fd, inner, (Op){.dir = ino, .name = name}, error))
            return false;
    }
    return true;
}

bool tree_import(Tree *tree, Writer *writer, Fd directory, const char *path, GError **error)
{
    struct stat status;
    if (fstat(directory, &status) != 0)
        return fail_errno(error, "cannot read %s", path);
    g_autoptr(GHashTable) linked = hash_table_new(NULL);
    g_autofree uint8_t *buffer = g_malloc(MAX_WRITE);
    Import import = {tree, writer, path, status.st_dev, linked, buffer, false};
    if (!import_directory(&import, directory, path, INO_ROOT, error))
        return false;
    return (commit(&import, (Op){.kind = OP_CHMOD, .ino = INO_ROOT, .mode = status.st_mode}) &&
            commit(&import, (Op){.kind = OP_CHOWN,
                                 .ino = INO_ROOT,
                                 .uid = status.st_uid,
                                 .gid = status.st_gid}) &&
            import_times(&import, INO_ROOT, &status)) ||
           fail_errno(error, "cannot copy %s into the trace", path);
}
