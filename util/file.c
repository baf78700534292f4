#include "util/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool file_write_at(Fd fd, const void *bytes, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count =
            pwrite(fd, (const char *)bytes + done, length - done, (off_t)(offset + done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

Fd file_open_unnoticed(Fd directory, const char *name, int flags)
{
    flags |= O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    const Fd fd = openat(directory, name, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(directory, name, flags) : fd;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *file_list(Fd directory)
{
    Fd fd = file_open_unnoticed(directory, ".", O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        fd_close(&fd);
        return NULL;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    const int cause = errno;
    closedir(listing);
    g_ptr_array_sort(names, compare_names);
    errno = cause;
    return cause ? NULL : g_steal_pointer(&names);
}

static bool mount_is_root(Fd directory, const char *name)
{
    struct statx status;
    return statx(directory, name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

bool file_remove_all(Fd directory, const char *name)
{
    if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    if (mount_is_root(directory, name)) {
        errno = EBUSY;
        return false;
    }
    /* A read-only directory cannot be emptied. If it stays so, what follows will say why. */
    G_GNUC_UNUSED const int result = fchmodat(directory, name, S_IRWXU, 0);
    g_auto(Fd) inner = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(GPtrArray) names = inner < 0 ? NULL : file_list(inner);
    if (!names)
        return false;
    for (guint i = 0; i < names->len; i++)
        if (!file_remove_all(inner, names->pdata[i]))
            return false;
    return unlinkat(directory, name, AT_REMOVEDIR) == 0;
}

bool file_sync(const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

bool file_sync_parent(const char *path)
{
    g_autofree char *resolved = path_resolve(path);
    g_autofree char *parent = g_path_get_dirname(resolved);
    return file_sync(parent);
}

Fd file_open_scratch(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "powercut-XXXXXX", NULL);
    const Fd fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        error_set(error, errno, "cannot create a file in %s (set TMPDIR)", g_get_tmp_dir());
    else
        unlink(path);
    return fd;
}

char *path_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autofree char *resolved_parent = path_resolve(parent);
    return g_build_filename(resolved_parent, name, NULL);
}

bool path_is_within(const char *path, const char *directory)
{
    const size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}
