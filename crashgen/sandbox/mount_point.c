/* Where the user cannot write, the missing directories are made in a shadow, and nothing real
 * changes. Elsewhere a shadow would swallow the files that the checker creates beside the state, so
 * they are made in earnest. Removing one unmounts it in every namespace: so each who uses one holds
 * a shared lock on it, and the last to leave removes it. */
#include "crashgen/sandbox/mount_point.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "crashgen/sandbox/shadow.h"
#include "util/array.h"

/* The mark of a directory that we made: a mode that nobody would choose. */
enum { MADE_MODE = S_ISVTX | 0715 };
enum { ATTEMPTS = 1000, PAUSE_MICROSECONDS = 1000 };

typedef struct {
    char *path;
    Fd lock;
} MadeDirectory;

struct MountPoint {
    char *path;
    GArray *made; /* of MadeDirectory, from the outermost */
};

static bool make_marked(const char *path)
{
    const mode_t mask = umask(0);
    const int result = mkdir(path, MADE_MODE);
    umask(mask);
    return result == 0 || errno == EEXIST;
}

static bool is_marked(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && (status->st_mode & (S_ISVTX | ACCESSPERMS)) == MADE_MODE;
}

/* False with errno set; EAGAIN if another campaign was just removing it. */
static bool try_to_hold(MountPoint *point, const char *path)
{
    struct stat named, locked;
    if (stat(path, &named) != 0) {
        if (errno == ENOENT && make_marked(path))
            errno = EAGAIN;
        return false;
    }
    if (!is_marked(&named))
        return true;
    g_auto(Fd) lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 && errno == EACCES) /* another user's, which we could not remove anyway */
        return true;
    if (lock < 0 || flock(lock, LOCK_SH | LOCK_NB) != 0 || fstat(lock, &locked) != 0 ||
        stat(path, &named) != 0 || named.st_ino != locked.st_ino) {
        errno = EAGAIN;
        return false;
    }
    ARRAY_PUSH(point->made, MadeDirectory, .path = g_strdup(path), .lock = g_steal_fd(&lock));
    return true;
}

static bool hold(MountPoint *point, const char *path)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (try_to_hold(point, path))
            return true;
        if (errno != EAGAIN)
            break;
        if (attempt)
            g_usleep(PAUSE_MICROSECONDS);
    }
    return false;
}

static bool make_in_shadow(const char *parent, const char *path)
{
    return shadow_directory(parent, SHADOW_EVERYTHING) && g_mkdir_with_parents(path, 0755) == 0 &&
           mount(NULL, parent, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV,
                 NULL) == 0;
}

static bool provide(MountPoint *point)
{
    for (const char *end = point->path; *end;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *step = g_strndup(point->path, (size_t)(end - point->path));
        if (hold(point, step))
            continue;
        if (errno != EACCES && errno != EPERM && errno != EROFS)
            return false;
        g_autofree char *parent = g_path_get_dirname(step);
        return make_in_shadow(parent, point->path);
    }
    return true;
}

MountPoint *mount_point_provide(const char *path, GError **error)
{
    g_assert(g_path_is_absolute(path));
    MountPoint *point = g_new(MountPoint, 1);
    *point = (MountPoint){.path = g_strdup(path), .made = ARRAY_NEW(MadeDirectory)};
    if (provide(point))
        return point;
    error_set(error, errno, "cannot show the checker a state at %s (--dir chooses another place)",
              path);
    mount_point_release(point);
    return NULL;
}

void mount_point_release(MountPoint *point)
{
    while (umount2(point->path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
    }
    /* A refused lock gives up the shared one, so of two who leave at once the second gets it. */
    for (guint i = point->made->len; i-- > 0;) {
        MadeDirectory *made = &g_array_index(point->made, MadeDirectory, i);
        if (flock(made->lock, LOCK_EX | LOCK_NB) == 0)
            rmdir(made->path);
        fd_close(&made->lock);
        g_free(made->path);
    }
    g_array_unref(point->made);
    g_free(point->path);
    g_free(point);
}
