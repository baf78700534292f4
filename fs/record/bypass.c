#include "fs/record/bypass.h"

#include <fcntl.h>
#include <fts.h>

#include "util/array.h"

enum { MAX_LOOKED_AT = 200 * 1000 };

struct Bypass {
    const GArray *directories;
    int64_t started;
    GHashTable *links; /* where one leads, unresolved, to its own path */
};

Bypass *bypass_new(const GArray *directories)
{
    Bypass *bypass = g_new(Bypass, 1);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* as files are stamped */
    *bypass = (Bypass){.directories = directories,
                       .started = time_from_timespec(now),
                       .links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return bypass;
}

void bypass_free(Bypass *bypass)
{
    g_hash_table_unref(bypass->links);
    g_free(bypass);
}

void bypass_note_link(Bypass *bypass, const Tree *tree, Ino ino)
{
    g_autofree char *path = directories_locate(bypass->directories, tree, ino);
    if (!path)
        return;
    g_autofree char *target = inode_text(tree_inode(tree, ino));
    g_autofree char *parent = g_path_get_dirname(path);
    g_hash_table_insert(bypass->links,
                        g_path_is_absolute(target) ? g_steal_pointer(&target)
                                                   : g_build_filename(parent, target, NULL),
                        g_steal_pointer(&path));
}

G_GNUC_PRINTF(3, 4) static void note_gap(Recorder *recorder, GapKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    recorder_note_gap(recorder, kind, sentence);
}

static bool has_changed(const Inode *inode, const struct stat *status)
{
    return time_from_timespec(status->st_mtim) != inode->mtime ||
           (S_ISREG(inode->mode) && (uint64_t)status->st_size != inode->size);
}

/* The first inode below that is no longer as it was copied; INO_NONE if there is none. */
static Ino find_changed(const Tree *start, Ino ino, Fd dir)
{
    MAP_EACH (Edge, entry, tree_inode(start, ino)->entries) {
        const Inode *inode = tree_inode(start, entry.item->ino);
        struct stat status;
        if (name_is_volume(entry.item->name) || !(S_ISREG(inode->mode) || S_ISDIR(inode->mode)))
            continue;
        if (fstatat(dir, entry.item->name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            has_changed(inode, &status))
            return entry.item->ino;
        g_auto(Fd) inner =
            S_ISDIR(inode->mode)
                ? openat(dir, entry.item->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                : -1;
        const Ino changed = inner < 0 ? INO_NONE : find_changed(start, entry.item->ino, inner);
        if (changed)
            return changed;
    }
    return INO_NONE;
}

static bool has_new_name(const Tree *start, const Directory *directory)
{
    g_autoptr(GPtrArray) names = file_list(directory->real);
    for (guint i = 0; names && i < names->len; i++)
        if (!name_is_reserved(start, directory->root, names->pdata[i]) &&
            !tree_lookup(start, directory->root, names->pdata[i]))
            return true;
    return false;
}

void bypass_check_directories(const Bypass *bypass, Recorder *recorder, const Tree *start)
{
    ARRAY_EACH (const Directory, directory, bypass->directories) {
        /* The root's own time may be that of the mark. */
        const Ino changed = has_new_name(start, directory)
                                ? directory->root
                                : find_changed(start, directory->root, directory->real);
        g_autofree char *path = directories_locate(bypass->directories, start, changed);
        if (changed)
            note_gap(recorder, GAP_UNRECORDED,
                     "%s was changed behind the mount, through a descriptor or a working directory "
                     "from before it, or another hard link",
                     path);
    }
}

/* Our own trace and output are no doing of the workload's. */
static bool is_ours(const struct stat *status, Fd trace_file)
{
    const Fd ours[] = {trace_file, STDOUT_FILENO, STDERR_FILENO};
    struct stat own;
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
        if (fstat(ours[i], &own) == 0 && own.st_dev == status->st_dev &&
            own.st_ino == status->st_ino)
            return true;
    return false;
}

static void check_target(const Bypass *bypass, Recorder *recorder, const char *link,
                         const char *target, Fd trace_file)
{
    FTS *walk =
        fts_open((char *[]){(char *)target, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    FTSENT *entry = NULL;
    for (unsigned count = 0; walk && (entry = fts_read(walk)); count++) {
        const struct stat *status = entry->fts_statp;
        if (directories_find(bypass->directories, entry->fts_path)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_D) &&
                   time_from_timespec(status->st_ctim) >= bypass->started &&
                   !is_ours(status, trace_file)) {
            note_gap(recorder, GAP_UNRECORDED,
                     "%s changed, and is not recorded, though the link %s leads there. Name its "
                     "directory as a further DIR",
                     entry->fts_path, link);
            break;
        } else if (count > MAX_LOOKED_AT) {
            note_gap(recorder, GAP_PARTIAL,
                     "the link %s leads to %s, which is not recorded, and is too large to tell "
                     "whether it changed",
                     link, target);
            break;
        }
    }
    if (walk)
        fts_close(walk);
}

void bypass_check_links(const Bypass *bypass, Recorder *recorder, Fd trace_file)
{
    GHashTableIter each;
    const char *way, *link;
    for (g_hash_table_iter_init(&each, bypass->links);
         g_hash_table_iter_next(&each, (gpointer *)&way, (gpointer *)&link);) {
        g_autofree char *target = path_resolve(way);
        if (!path_is_within(target, "/proc") && !path_is_within(target, "/sys"))
            check_target(bypass, recorder, link, target, trace_file);
    }
}
