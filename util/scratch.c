#include "util/scratch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "util/mounts.h"

#define PREFIX "powercut-scratch-"
/* Made once the lock is held, so a directory is never taken for abandoned before that. */
#define LOCKED_MARK "locked"

static void remove_with_mounts(const char *path)
{
    if (mounts_detach_within(path))
        file_remove_all(AT_FDCWD, path);
}

static void clear_abandoned(const char *parent)
{
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(name, PREFIX))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        g_auto(Fd) fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            faccessat(fd, LOCKED_MARK, F_OK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_with_mounts(path);
    }
}

Scratch *scratch_new(const char *parent, GError **error)
{
    g_autofree char *resolved = path_resolve(parent ?: g_get_tmp_dir());
    clear_abandoned(resolved);
    g_autofree char *path = g_build_filename(resolved, PREFIX "XXXXXX", NULL);
    /* Others may pass through: a server runs inside as another user. */
    const Fd fd = g_mkdtemp_full(path, 0711) && chmod(path, 0711) == 0
                      ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                      : -1;
    if (fd < 0) {
        error_set(error, errno, "cannot make a directory in %s", parent ?: g_get_tmp_dir());
        return NULL;
    }
    if (flock(fd, LOCK_EX) == 0)
        mknodat(fd, LOCKED_MARK, S_IFREG | S_IRUSR, 0);
    return g_memdup2(&(Scratch){g_steal_pointer(&path), fd}, sizeof(Scratch));
}

void scratch_free(Scratch *scratch)
{
    remove_with_mounts(scratch->path);
    fd_close(&scratch->fd);
    g_free(scratch->path);
    g_free(scratch);
}

char *scratch_subdirectory(const Scratch *scratch, const char *name, GError **error)
{
    if (file_remove_all(scratch->fd, name) && mkdirat(scratch->fd, name, S_IRWXU) == 0)
        return g_build_filename(scratch->path, name, NULL);
    error_set(error, errno, "cannot make a directory in %s", scratch->path);
    return NULL;
}
