#include "trace/disk/export.h"

#include <fcntl.h>
#include <linux/xattr.h>
#include <sys/stat.h>

#include "trace/disk/xattrs.h"
#include "util/array.h"
#include "util/clock.h"

static bool write_range(Fd fd, const Inode *inode, Range range)
{
    enum { CHUNK = 256 << 10 };
    g_autofree uint8_t *buffer = g_malloc(CHUNK);
    range.to = MIN(range.to, inode->size);
    for (uint64_t at = range.from; at < range.to; at += CHUNK) {
        const Range chunk = {at, MIN(at + CHUNK, range.to)};
        if (!file_write_at(fd, extents_view(inode->content, chunk, buffer), chunk.to - at, at))
            return false;
    }
    return true;
}

static bool allocate(Fd fd, int mode, Range range)
{
    return fallocate(fd, mode | FALLOC_FL_KEEP_SIZE, (off_t)range.from,
                     (off_t)(range.to - range.from)) == 0;
}

/* Zeros that were never written. Where the filesystem cannot do better, they are. */
static bool export_unwritten(Fd fd, const Inode *before, const Inode *after, Range range,
                             Allocation allocation)
{
    const bool had_blocks = !range_is_empty(intervals_next(before->allocation, range));
    if (had_blocks && !allocate(fd, FALLOC_FL_PUNCH_HOLE, range))
        return errno == EOPNOTSUPP && write_range(fd, after, range);
    if (allocation == BLOCK_RESERVED && !allocate(fd, 0, range))
        return errno == EOPNOTSUPP && write_range(fd, after, range);
    return true;
}

/* The stretch from range.from on that has one kind of allocation. */
static Range first_run(Intervals allocation, Range range)
{
    uint64_t end = range.from + 1;
    return (Range){range.from, map_ceiling(allocation, &end) ? MIN(end, range.to) : range.to};
}

static bool export_range(Fd fd, const Inode *before, const Inode *after, Range range)
{
    for (Range run; !range_is_empty(range); range.from = run.to) {
        run = first_run(after->allocation, range);
        const Allocation allocation = intervals_at(after->allocation, run.from);
        const Span span = extents_span(after->content, run);
        if (allocation != BLOCK_WRITTEN)
            run.to = run.from + span.length;
        if (!(allocation == BLOCK_WRITTEN || span.bytes
                  ? write_range(fd, after, run)
                  : export_unwritten(fd, before, after, run, allocation)))
            return false;
    }
    return true;
}

static Intervals changed_bytes(const Inode *before, const Inode *after)
{
    Intervals changed = NULL;
    g_autoptr(GArray) ranges = extents_diff(before->content, after->content);
    ARRAY_EACH (const Range, range, ranges)
        intervals_set(&changed, (Range){range->from, MIN(range->to, after->size)}, true);
    for (Range run = {0, 0}; run.to < MAX_FILE_SIZE;) {
        run = first_run(before->allocation,
                        first_run(after->allocation, (Range){run.to, MAX_FILE_SIZE}));
        if (intervals_at(before->allocation, run.from) != intervals_at(after->allocation, run.from))
            intervals_set(&changed, run, true);
    }
    /* A truncate frees what is reserved past the end. */
    if (before->size != after->size)
        intervals_set(&changed,
                      (Range){range_in_blocks((Range){0, after->size}).to,
                              intervals_hull(after->allocation).to},
                      true);
    return changed;
}

bool inode_export(const Inode *before, const Inode *after, Fd fd)
{
    if (before->size != after->size && ftruncate(fd, (off_t)after->size) != 0)
        return false;
    g_auto(Intervals) changed = changed_bytes(before, after);
    for (Range rest = {0, MAX_FILE_SIZE}, range;
         !range_is_empty(range = intervals_next(changed, rest)); rest.from = range.to)
        if (!export_range(fd, before, after, range))
            return false;
    return true;
}

bool inode_export_sparse(const Inode *inode, Fd fd)
{
    g_autoptr(GArray) ranges = extents_diff(NULL, inode->content);
    ARRAY_EACH (const Range, range, ranges)
        if (!write_range(fd, inode, *range))
            return false;
    return ftruncate(fd, (off_t)inode->size) == 0;
}

bool inode_create(const Inode *inode, Fd dir, const char *name)
{
    if (S_ISDIR(inode->mode))
        return mkdirat(dir, name, S_IRWXU) == 0;
    if (S_ISLNK(inode->mode)) {
        g_autofree char *target = inode_text(inode);
        return symlinkat(target, dir, name) == 0;
    }
    if (!S_ISREG(inode->mode))
        return mknodat(dir, name, (inode->mode & S_IFMT) | S_IRUSR | S_IWUSR, 0) == 0;
    g_auto(Fd) fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return fd >= 0 && inode_export(&(Inode){0}, inode, fd);
}

/* Only root can give a file away, or set some kinds of attribute. Anyone else's copy goes without.
 */
static bool is_excused(const Inode *before)
{
    return !before && errno == EPERM && geteuid() != 0;
}

static bool export_owner(const Inode *before, const Inode *after, Fd dir, const char *name)
{
    const uid_t uid = before && before->uid == after->uid ? (uid_t)-1 : after->uid;
    const gid_t gid = before && before->gid == after->gid ? (gid_t)-1 : after->gid;
    if (fchownat(dir, name, uid, gid, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    return is_excused(before) &&
           (fchownat(dir, name, (uid_t)-1, gid, AT_SYMLINK_NOFOLLOW) == 0 || errno == EPERM);
}

static bool export_xattrs(const Inode *before, const Inode *after, Fd dir, const char *name)
{
    g_autoptr(GPtrArray) changed = xattrs_diff(before ?: &(Inode){0}, after);
    /* A write or a change of owner takes this away. */
    if (inode_xattr(after, XATTR_NAME_CAPS) && geteuid() == 0)
        g_ptr_array_add(changed, XATTR_NAME_CAPS);
    for (guint i = 0; i < changed->len; i++) {
        const Xattr absent = {.name = changed->pdata[i]};
        if (!real_xattr_write(dir, name, *(inode_xattr(after, absent.name) ?: &absent)) &&
            !is_excused(before))
            return false;
    }
    return true;
}

static bool export_times(const Inode *before, const Inode *after, Fd dir, const char *name)
{
    const struct timespec same = {.tv_nsec = UTIME_OMIT};
    const bool keeps_mtime = before && before->mtime == after->mtime &&
                             !(inode_compare(before, after) & DIFFERS_IN_CONTENT);
    const struct timespec times[] = {
        before && before->atime == after->atime ? same : time_to_timespec(after->atime),
        keeps_mtime ? same : time_to_timespec(after->mtime)};
    /* A file that one may write but does not own gets the time of the write. */
    return utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) == 0 || errno == EPERM;
}

static bool export_mode(uint32_t mode, Fd dir, const char *name)
{
    struct stat real;
    if (fstatat(dir, name, &real, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return S_ISLNK(real.st_mode) || (real.st_mode & ALLPERMS) == (mode & ALLPERMS) ||
           fchmodat(dir, name, mode & ALLPERMS, 0) == 0;
}

bool inode_export_attributes(const Inode *before, const Inode *after, Fd dir, const char *name,
                             uint32_t mode)
{
    const InodeDifference difference =
        before ? inode_compare(before, after) : DIFFERS_IN_ATTRIBUTES;
    return (!(difference & DIFFERS_IN_OWNER) || export_owner(before, after, dir, name)) &&
           export_xattrs(before, after, dir, name) && export_times(before, after, dir, name) &&
           export_mode(difference & DIFFERS_IN_MODE ? after->mode : mode, dir, name);
}

typedef struct {
    const Tree *tree;
    Ino volume;
    const char *path;
    Fd root;
    GHashTable *first_paths; /* of the inodes with several names */
    GError **error;
} Export;

/* Takes over a path as the tree gives it. */
static char *below_root(const Export *export, char *in_tree)
{
    g_autofree char *path = in_tree;
    return g_strdup(path_in_volume(export->tree, export->volume, path));
}

static bool fail_at(const Export *export, Ino ino)
{
    const int cause = errno;
    g_autofree char *path = below_root(export, tree_path(export->tree, ino));
    error_set(export->error, cause, "cannot write %s/%s", export->path, path);
    return false;
}

static bool create_entry(const Export *export, Fd dir, Ino dir_ino, const Edge *entry)
{
    const Inode *inode = tree_inode(export->tree, entry->ino);
    const char *first = g_hash_table_lookup(export->first_paths, GUINT_TO_POINTER(entry->ino));
    if (first)
        return linkat(export->root, first, dir, entry->name, 0) == 0;
    if (inode->name_count > 1)
        g_hash_table_insert(
            export->first_paths, GUINT_TO_POINTER(entry->ino),
            below_root(export, tree_entry_path(export->tree, dir_ino, entry->name)));
    return inode_create(inode, dir, entry->name);
}

/* Attributes have a walk of their own, so that no mode bars the way to a first name. */
typedef enum { WALK_CREATE, WALK_ATTRIBUTES } Walk;

static bool export_directory(const Export *export, Fd dir, Ino dir_ino, Walk walk)
{
    MAP_EACH (Edge, entry, tree_inode(export->tree, dir_ino)->entries) {
        if (name_is_volume(entry.item->name))
            continue;
        const Ino ino = entry.item->ino;
        const Inode *inode = tree_inode(export->tree, ino);
        if (walk == WALK_CREATE && !create_entry(export, dir, dir_ino, entry.item))
            return fail_at(export, ino);
        if (S_ISDIR(inode->mode)) {
            g_auto(Fd) inner =
                openat(dir, entry.item->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            if (inner < 0)
                return fail_at(export, ino);
            if (!export_directory(export, inner, ino, walk))
                return false;
        }
        const bool is_due = walk == WALK_ATTRIBUTES &&
                            (inode->name_count == 1 ||
                             g_hash_table_remove(export->first_paths, GUINT_TO_POINTER(ino)));
        if (is_due && !inode_export_attributes(NULL, inode, dir, entry.item->name, inode->mode))
            return fail_at(export, ino);
    }
    return true;
}

const char *path_in_volume(const Tree *tree, Ino volume, const char *path)
{
    if (volume == INO_ROOT)
        return path;
    const char *root = tree_link_of(tree, volume)->name;
    g_assert(path_is_within(path, root));
    return path[strlen(root)] ? path + strlen(root) + 1 : ".";
}

bool tree_export(const Tree *tree, Ino volume, Fd directory, const char *path, GError **error)
{
    g_autoptr(GHashTable) first_paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const Export export = {.tree = tree,
                           .volume = volume,
                           .path = path,
                           .root = directory,
                           .first_paths = first_paths,
                           .error = error};
    const Inode *root = tree_inode(tree, volume);
    if (!export_directory(&export, directory, volume, WALK_CREATE) ||
        !export_directory(&export, directory, volume, WALK_ATTRIBUTES))
        return false;
    return (inode_export_attributes(NULL, root, directory, ".", root->mode) &&
            syncfs(directory) == 0) ||
           fail_errno(error, "cannot write %s", path);
}
