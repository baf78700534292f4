/* Two passes. The first takes away the names that `after` lacks, and parks the inodes that are
 * needed elsewhere. The second adds names, contents and attributes. All paths are resolved one
 * name at a time and never through a symbolic link, so nothing outside is reached. */
#include "trace/disk/export.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/clock.h"

#define PARKING_NAME ".powercut-parking"

enum { OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

typedef struct {
    const Tree *before, *after;
    const char *path;
    Fd root, parking;
    GHashTable *parked;  /* inodes that have a name in the parking directory */
    GHashTable *written; /* inodes that are up to date */
    GHashTable *touched; /* inodes that changed, and the directories above them */
    GError **error;
} Export;

typedef struct {
    char text[16];
} ParkingName;

static ParkingName parking_name(Ino ino)
{
    ParkingName name;
    snprintf(name.text, sizeof name.text, "%u", ino);
    return name;
}

static bool has(GHashTable *set, Ino ino)
{
    return g_hash_table_contains(set, GUINT_TO_POINTER(ino));
}

/* False if it was there already. */
static bool add(GHashTable *set, Ino ino)
{
    return g_hash_table_add(set, GUINT_TO_POINTER(ino));
}

static bool fail_at(const Export *export, const Tree *tree, Ino ino)
{
    const int cause = errno;
    g_autofree char *path = tree_path(tree, ino);
    error_set(export->error, cause, "cannot write %s/%s", export->path, path);
    return false;
}

static void touch_upward(Export *export, const Tree *tree, const Inode *inode)
{
    MAP_EACH (Edge, link, inode ? inode->links : NULL) {
        add(export->touched, link.item->ino);
        touch_upward(export, tree, tree_inode(tree, link.item->ino));
    }
}

static void touch(void *context, uint64_t ino, const void *before, const void *after)
{
    Export *export = context;
    if (before && after && memcmp(before, after, sizeof(Inode)) == 0)
        return;
    add(export->touched, (Ino)ino);
    touch_upward(export, export->before, before);
    touch_upward(export, export->after, after);
}

/* Its owner may have made it read-only. The final mode is set afterwards. */
static void make_writable(Fd dir, const char *name, const Inode *inode)
{
    const uint32_t needed = S_ISDIR(inode->mode) ? S_IRWXU : S_IWUSR;
    if ((inode->mode & needed) != needed)
        fchmodat(dir, name, (inode->mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW);
}

/* Gives the inode a name in the parking directory: a further one, or for a directory its only. */
static bool park(Export *export, Fd dir, const char *name, Ino ino, bool is_move)
{
    if (export->parking < 0) {
        if (mkdirat(export->root, PARKING_NAME, S_IRWXU) != 0)
            return false;
        export->parking = openat(export->root, PARKING_NAME, OPEN_DIRECTORY);
    }
    add(export->parked, ino);
    const ParkingName parked = parking_name(ino);
    return (is_move ? renameat(dir, name, export->parking, parked.text)
                    : linkat(dir, name, export->parking, parked.text, 0)) == 0;
}

static bool take_away_entry(Export *export, Fd dir, Ino dir_ino, const Edge *entry)
{
    const Inode *old = tree_inode(export->before, entry->ino);
    const Inode *new = tree_inode(export->after, entry->ino);
    const bool stays = tree_lookup(export->after, dir_ino, entry->name) == entry->ino;
    const bool is_wanted = new->name_count && !has(export->parked, entry->ino);
    if (stays)
        return S_ISDIR(old->mode) || old->links == new->links || !is_wanted ||
               park(export, dir, entry->name, entry->ino, false);
    if (is_wanted)
        return park(export, dir, entry->name, entry->ino, true);
    return unlinkat(dir, entry->name, S_ISDIR(old->mode) ? AT_REMOVEDIR : 0) == 0 ||
           errno == ENOENT;
}

static bool take_away(Export *export, Fd dir, Ino dir_ino)
{
    MAP_EACH (Edge, entry, tree_inode(export->before, dir_ino)->entries) {
        const Ino ino = entry.item->ino;
        if (!has(export->touched, ino))
            continue;
        const Inode *inode = tree_inode(export->before, ino);
        if (S_ISDIR(inode->mode)) {
            make_writable(dir, entry.item->name, inode);
            g_auto(Fd) inner = openat(dir, entry.item->name, OPEN_DIRECTORY);
            if (inner < 0)
                return fail_at(export, export->before, ino);
            if (!take_away(export, inner, ino))
                return false;
        }
        if (!take_away_entry(export, dir, dir_ino, entry.item))
            return fail_at(export, export->before, ino);
    }
    return true;
}

static bool write_range(Fd fd, Extents content, Range range)
{
    enum { CHUNK = 256 << 10 };
    g_autofree uint8_t *buffer = g_malloc(CHUNK);
    for (uint64_t at = range.from; at < range.to; at += CHUNK) {
        const Range chunk = {at, MIN(at + CHUNK, range.to)};
        if (!file_write_at(fd, extents_view(content, chunk, buffer), chunk.to - at, at))
            return false;
    }
    return true;
}

bool inode_export(const Inode *before, const Inode *after, Fd fd)
{
    if (ftruncate(fd, (off_t)after->size) != 0)
        return false;
    g_autoptr(GArray) ranges = extents_diff(before ? before->content : NULL, after->content);
    ARRAY_EACH (Range, range, ranges)
        if (!write_range(fd, after->content, (Range){range->from, MIN(range->to, after->size)}))
            return false;
    return true;
}

static bool write_content(Fd dir, const char *name, const Inode *old, const Inode *new)
{
    if (old && old->content == new->content && old->size == new->size)
        return true;
    if (old)
        make_writable(dir, name, old);
    g_auto(Fd) fd = openat(dir, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && inode_export(old, new, fd);
}

static bool write_attributes(Fd dir, const char *name, const Inode *inode)
{
    struct stat real;
    if (fstatat(dir, name, &real, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const bool changes_owner = real.st_uid != inode->uid || real.st_gid != inode->gid;
    /* Only root can give files away, or set the times of another's. */
    if (changes_owner && fchownat(dir, name, inode->uid, inode->gid, AT_SYMLINK_NOFOLLOW) != 0 &&
        geteuid() == 0)
        return false;
    const struct timespec times[] = {time_to_timespec(inode->atime),
                                     time_to_timespec(inode->mtime)};
    if (utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) != 0 && errno != EPERM)
        return false;
    return S_ISLNK(inode->mode) || (real.st_mode == inode->mode && !changes_owner) ||
           fchmodat(dir, name, inode->mode & ALLPERMS, 0) == 0;
}

static bool add_name(Export *export, Fd dir, const Edge *entry, const Inode *inode)
{
    const ParkingName parked = parking_name(entry->ino);
    if (has(export->parked, entry->ino))
        return (S_ISDIR(inode->mode) || inode->name_count == 1
                    ? renameat(export->parking, parked.text, dir, entry->name)
                    : linkat(export->parking, parked.text, dir, entry->name, 0)) == 0;
    int result;
    if (S_ISDIR(inode->mode)) {
        result = mkdirat(dir, entry->name, S_IRWXU);
    } else if (S_ISLNK(inode->mode)) {
        g_autofree char *target = inode_text(inode);
        result = symlinkat(target, dir, entry->name);
    } else {
        result = mknodat(dir, entry->name, (inode->mode & S_IFMT) | S_IRUSR | S_IWUSR, 0);
    }
    return result == 0 &&
           (inode->name_count == 1 || park(export, dir, entry->name, entry->ino, false));
}

static bool put(Export *export, Fd dir, Ino dir_ino)
{
    MAP_EACH (Edge, entry, tree_inode(export->after, dir_ino)->entries) {
        const Ino ino = entry.item->ino;
        const char *name = entry.item->name;
        if (!has(export->touched, ino))
            continue;
        const Inode *inode = tree_inode(export->after, ino);
        if (tree_lookup(export->before, dir_ino, name) != ino &&
            !add_name(export, dir, entry.item, inode))
            return fail_at(export, export->after, ino);
        if (!add(export->written, ino))
            continue;
        bool ok = true;
        if (S_ISDIR(inode->mode)) {
            g_auto(Fd) inner = openat(dir, name, OPEN_DIRECTORY);
            ok = inner >= 0;
            if (ok && !put(export, inner, ino))
                return false;
        } else if (S_ISREG(inode->mode)) {
            ok = write_content(dir, name, tree_inode(export->before, ino), inode);
        }
        if (!ok || !write_attributes(dir, name, inode))
            return fail_at(export, export->after, ino);
    }
    return true;
}

bool tree_export(const Tree *before, const Tree *after, Fd directory, const char *path,
                 GError **error)
{
    g_auto(Tree) empty = tree_new();
    g_autoptr(GHashTable) parked = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) touched = g_hash_table_new(NULL, NULL);
    Export export = {before ?: &empty, after, path, directory, -1, parked, written, touched, error};
    map_diff(export.before->inodes, after->inodes, touch, &export);
    make_writable(directory, ".", tree_inode(export.before, INO_ROOT));
    const bool ok = take_away(&export, directory, INO_ROOT) && put(&export, directory, INO_ROOT);
    const bool has_parked = export.parking >= 0;
    fd_close(&export.parking);
    if (!ok)
        return false;
    return ((!has_parked || file_remove_all(directory, PARKING_NAME)) &&
            write_attributes(directory, ".", tree_inode(after, INO_ROOT)) &&
            syncfs(directory) == 0) ||
           fail_errno(error, "cannot write %s", path);
}
