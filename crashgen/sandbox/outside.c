#include "crashgen/sandbox/outside.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "crashgen/sandbox/route.h"
#include "util/clock.h"

/* The real file behind an inode. */
typedef struct {
    char *path;
    GHashTable *asked; /* of a directory: names that are loaded, or known to be absent */
    /* What the inode's extents point to. A file's is empty address space, filled for each read: a
     * mapping of the file itself would kill us if someone truncated that. */
    uint8_t *bytes;
    size_t size;
} Source;

struct Outside {
    Tree *tree;
    char **directories;
    GHashTable *sources; /* by inode */
    bool is_used;
    uint8_t *filled; /* by the last read */
    size_t filled_size;
    GError *failure;
};

static void source_free(void *pointer)
{
    Source *source = pointer;
    if (source->bytes)
        munmap(source->bytes, source->size);
    g_clear_pointer(&source->asked, g_hash_table_unref);
    g_free(source->path);
    g_free(source);
}

Outside *outside_new(Tree *tree, char **directories)
{
    Outside *outside = g_new(Outside, 1);
    *outside = (Outside){.tree = tree,
                         .directories = g_strdupv(directories),
                         .sources = g_hash_table_new_full(NULL, NULL, NULL, source_free),
                         .is_used = true};
    return outside;
}

void outside_free(Outside *outside)
{
    g_hash_table_unref(outside->sources);
    g_clear_error(&outside->failure);
    g_strfreev(outside->directories);
    g_free(outside);
}

static void note_failure(Outside *outside, const char *path)
{
    if (!outside->failure)
        error_set(&outside->failure, errno, "cannot read %s, where a link in the state leads",
                  path);
}

static void add_content(Outside *outside, Source *source, Inode *inode, uint64_t size)
{
    void *space = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED) {
        note_failure(outside, source->path);
        return;
    }
    source->bytes = space;
    source->size = size;
    inode->size = size;
    extents_put(&inode->content, (Range){.to = size}, space);
}

/* `target` is NULL unless it is a link. */
static void add_inode(Outside *outside, Ino ino, const char *path, const struct stat *status,
                      const char *target)
{
    Source *source = g_new(Source, 1);
    *source = (Source){.path = g_strdup(path)};
    g_hash_table_insert(outside->sources, GUINT_TO_POINTER(ino), source);
    Inode *inode = tree_edit(outside->tree, ino);
    inode->mode = target ? S_IFLNK | ACCESSPERMS : status->st_mode;
    inode->uid = status->st_uid;
    inode->gid = status->st_gid;
    inode->atime = time_from_timespec(status->st_atim);
    inode->mtime = time_from_timespec(status->st_mtim);
    inode->ctime = time_from_timespec(status->st_ctim);
    if (target) {
        add_content(outside, source, inode, strlen(target));
        if (source->bytes)
            memcpy(source->bytes, target, source->size);
    } else if (S_ISDIR(inode->mode)) {
        source->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    } else if (S_ISREG(inode->mode) && status->st_size > 0) {
        add_content(outside, source, inode, MIN((uint64_t)status->st_size, MAX_FILE_SIZE));
    }
}

/* False if there is nothing. The way to the state is always there. */
static bool inspect(const Outside *outside, const char *path, struct stat *status)
{
    /* The directory itself may be a mount that nobody serves. */
    if (!directory_holding(outside->directories, path) && lstat(path, status) == 0)
        return true;
    *status = (struct stat){.st_mode = S_IFDIR | 0755};
    return leads_to_directory(outside->directories, path);
}

static bool stores_nothing(const struct stat *status)
{
    const bool is_memory = major(status->st_rdev) == MEM_MAJOR;
    const unsigned number = minor(status->st_rdev);
    enum { NULL_MINOR = 3, ZERO_MINOR = 5, URANDOM_MINOR = 9 };
    return S_ISCHR(status->st_mode) && is_memory &&
           (number == NULL_MINOR || (number >= ZERO_MINOR && number <= URANDOM_MINOR));
}

static void load_entry(Outside *outside, Ino dir, Source *parent, const char *name)
{
    if (!g_hash_table_add(parent->asked, g_strdup(name)))
        return;
    g_autofree char *path = g_build_filename(parent->path, name, NULL);
    struct stat status;
    if (!inspect(outside, path, &status))
        return;
    g_autofree char *target = NULL;
    if (directory_holding(outside->directories, path) || stores_nothing(&status)) {
        target = g_strdup(path);
    } else if (S_ISLNK(status.st_mode)) {
        target = g_file_read_link(path, NULL);
        if (!target)
            return;
    }
    const Ino ino = ++outside->tree->last_ino;
    add_inode(outside, ino, path, &status, target);
    tree_set_entry(outside->tree, dir, name, ino);
}

static void load_listing(Outside *outside, Ino dir, Source *source)
{
    g_auto(Fd) real = open(source->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = real < 0 ? NULL : file_list(real);
    if (!names && errno != ENOENT && errno != EACCES)
        note_failure(outside, source->path);
    for (guint i = 0; names && i < names->len; i++)
        load_entry(outside, dir, source, names->pdata[i]);
}

static void load_data(Outside *outside, const Source *source, Range range)
{
    if (outside->filled)
        madvise(outside->filled, outside->filled_size, MADV_DONTNEED);
    outside->filled = source->bytes;
    outside->filled_size = source->size;
    g_auto(Fd) real = open(source->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = 1;
    for (uint64_t at = range.from, end = MIN(range.to, source->size); at < end && count > 0;
         at += (uint64_t)count)
        count = real < 0 ? -1 : pread(real, source->bytes + at, end - at, (off_t)at);
    if (count < 0)
        note_failure(outside, source->path);
}

void outside_load(Outside *outside, const Read *read)
{
    outside->is_used = true;
    Source *source = g_hash_table_lookup(outside->sources, GUINT_TO_POINTER(read->ino));
    if (!source) /* the checker made it */
        return;
    if (read->kind == READ_ENTRY && source->asked)
        load_entry(outside, read->ino, source, read->name);
    else if (read->kind == READ_LISTING && source->asked)
        load_listing(outside, read->ino, source);
    else if (read->kind == READ_DATA && source->bytes &&
             S_ISREG(tree_inode(outside->tree, read->ino)->mode))
        load_data(outside, source, read->range);
}

bool outside_is_used(const Outside *outside)
{
    return outside->is_used;
}

void outside_begin(Outside *outside)
{
    g_assert(outside->tree->last_ino == INO_ACKS);
    g_hash_table_remove_all(outside->sources);
    g_clear_error(&outside->failure);
    outside->filled = NULL;
    outside->is_used = false;
    struct stat status;
    inspect(outside, "/", &status);
    add_inode(outside, INO_ROOT, "/", &status, NULL);
}

bool outside_check(const Outside *outside, GError **error)
{
    return !outside->failure || fail(error, "%s", outside->failure->message);
}
