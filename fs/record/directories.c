#include "fs/record/directories.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>

#include "fs/writeback/restore.h"
#include "trace/disk/import.h"
#include "util/array.h"
#include "util/mounts.h"

/* Of what a link brings in unasked. A directory that is named has no such limit. */
enum { MAX_LINKED_FILES = 100 * 1000 };
#define MAX_LINKED_BYTES ((uint64_t)4 << 30)

static void directory_clear(void *pointer)
{
    Directory *directory = pointer;
    g_assert(!directory->fs);
    fd_close(&directory->real);
    g_free(directory->path);
    g_free(directory->link);
}

GArray *directories_new(void)
{
    GArray *directories = ARRAY_NEW(Directory);
    g_array_set_clear_func(directories, directory_clear);
    return directories;
}

const Directory *directories_find(const GArray *directories, const char *path)
{
    ARRAY_EACH (const Directory, directory, directories)
        if (path_is_within(path, directory->path))
            return directory;
    return NULL;
}

static const Directory *find_overlap(const GArray *directories, const char *path)
{
    ARRAY_EACH (const Directory, directory, directories)
        if (path_is_within(directory->path, path))
            return directory;
    return directories_find(directories, path);
}

bool directories_add(GArray *directories, const char *as_typed, GError **error)
{
    g_autofree char *path = fs_resolve_mount_point(as_typed);
    const Directory *other = find_overlap(directories, path);
    if (other)
        return fail(error, "%s and %s overlap, so they cannot be filesystems of their own",
                    other->path, path);
    if (directories->len == MAX_VOLUMES)
        return fail(error, "more than the limit of %d directories", MAX_VOLUMES);
    struct stat status;
    g_auto(Fd) real = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (real < 0 || fstat(real, &status) != 0)
        return fail_errno(error, "cannot record in %s", as_typed);
    if (path_is_within("/proc", path))
        return fail(error, "cannot record in /, which holds other filesystems");
    if (fs_is_mounted(path) || (flock(real, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return fail(error, "%s is being recorded already, or restored", as_typed);
    if (!restore_check_not_due(real, path, error))
        return false;
    ARRAY_PUSH(directories, Directory, .path = g_steal_pointer(&path), .real = real,
               .device = status.st_dev);
    real = -1;
    return true;
}

char *directories_locate(const GArray *directories, const Tree *tree, Ino ino)
{
    g_autofree char *path = tree_path(tree, ino);
    if (!path || name_is_volume(path))
        return g_steal_pointer(&path);
    return g_build_filename(g_array_index(directories, Directory, 0).path, path, NULL);
}

/* A mount there, or a dead one after a kill, would hit far more than the workload. */
static bool is_shared_ground(const char *path)
{
    static const char *const systems[] = {"/bin",  "/boot", "/etc",  "/lib", "/lib64", "/opt",
                                          "/proc", "/run",  "/sbin", "/sys", "/usr"};
    const char *holders[] = {g_get_home_dir(), g_get_tmp_dir(), "/dev/shm",
                             "/var/tmp",       "/var/lib",      "/var/log"};
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++)
        if (path_is_within(path, systems[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(holders); i++)
        if (path_is_within(holders[i], path))
            return true;
    g_autofree char *here = getcwd(NULL, 0);
    const bool is_top_level = !strchr(path + 1, '/');
    return (is_top_level && !mount_is_at(path)) || (here && path_is_within(here, path));
}

static bool can_be_copied(const char *path)
{
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    uint64_t files = 0, bytes = 0;
    bool can = walk != NULL;
    for (const FTSENT *entry; can && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        const FTSENT *parent = entry->fts_parent;
        can = entry->fts_info != FTS_NS && entry->fts_info != FTS_DNR && entry->fts_info != FTS_ERR;
        if (!can || entry->fts_info == FTS_DP)
            continue;
        bytes += (uint64_t)status->st_blocks * S_BLKSIZE;
        can = ++files <= MAX_LINKED_FILES && bytes <= MAX_LINKED_BYTES &&
              !S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode) &&
              entry->fts_level < MAX_DEPTH &&
              (entry->fts_level == 0 || status->st_dev == parent->fts_statp->st_dev) &&
              (!S_ISREG(status->st_mode) || eaccess(entry->fts_accpath, R_OK) == 0);
    }
    if (walk)
        fts_close(walk);
    return can;
}

static bool can_be_brought_in(const GArray *directories, const char *path, const char *trace_path)
{
    return directories->len < MAX_VOLUMES && g_file_test(path, G_FILE_TEST_IS_DIR) &&
           !find_overlap(directories, path) && !fs_is_mounted(path) && !is_shared_ground(path) &&
           !(trace_path && path_is_within(trace_path, path)) && eaccess(path, W_OK) == 0 &&
           can_be_copied(path);
}

static bool follow_link(GArray *directories, const Tree *tree, Ino ino, const char *trace_path,
                        GError **error)
{
    g_autofree char *path = directories_locate(directories, tree, ino);
    g_autofree char *target = fs_resolve_mount_point(path);
    if (can_be_brought_in(directories, target, trace_path)) {
        if (!directories_add(directories, target, error))
            return false;
        note("%s leads to %s, which is recorded too, as a filesystem of its own", path, target);
    }
    ARRAY_EACH (Directory, directory, directories)
        if (!directory->root && !directory->link && strcmp(directory->path, target) == 0)
            directory->link = tree_path(tree, ino);
    return true;
}

bool directories_import(GArray *directories, Backend *backend, const char *trace_path,
                        GError **error)
{
    Tree *tree = &backend->tree;
    for (guint i = 0; i < directories->len; i++) {
        Directory *directory = &g_array_index(directories, Directory, i);
        const Ino first = tree->last_ino + 1;
        if (i > 0)
            directory->root = tree_import_volume(tree, backend->writer, directory->real,
                                                 directory->path, directory->link, error);
        else if (tree_import(tree, backend->writer, directory->real, directory->path, error))
            directory->root = INO_ROOT;
        if (!directory->root)
            return false;
        for (Ino ino = first; ino <= tree->last_ino; ino++)
            if (S_ISLNK(tree_inode(tree, ino)->mode) &&
                !follow_link(directories, tree, ino, trace_path, error))
                return false;
    }
    return true;
}
