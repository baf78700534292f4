/* The mark is a symbolic link, since that is made in one step. Its time is the trace's. */
#include "fs/writeback/mark.h"

#include <fcntl.h>
#include <limits.h>

Unlocked directory_unlock(Fd directory)
{
    Unlocked unlocked = {.fd = directory};
    if (fstat(directory, &unlocked.status) != 0)
        unlocked.fd = -1;
    else if (faccessat(directory, ".", W_OK | X_OK, AT_EACCESS) != 0)
        unlocked.was_locked =
            fchmod(directory, (unlocked.status.st_mode & ALLPERMS) | S_IRWXU) == 0;
    return unlocked;
}

void directory_relock(Unlocked *unlocked)
{
    const int cause = errno;
    if (unlocked->was_locked)
        fchmod(unlocked->fd, unlocked->status.st_mode & ALLPERMS);
    futimens(unlocked->fd,
             (const struct timespec[]){{.tv_nsec = UTIME_OMIT}, unlocked->status.st_mtim});
    errno = cause;
}

bool mark_set(Fd directory, const char *trace_path, int64_t started)
{
    g_auto(Unlocked) unlocked = directory_unlock(directory);
    const struct timespec times[] = {time_to_timespec(started), time_to_timespec(started)};
    if (symlinkat(trace_path, directory, MARK_NAME) != 0)
        return false;
    utimensat(directory, MARK_NAME, times, AT_SYMLINK_NOFOLLOW);
    return fsync(directory) == 0;
}

bool mark_remove(Fd directory)
{
    g_auto(Unlocked) unlocked = directory_unlock(directory);
    return (unlinkat(directory, MARK_NAME, 0) == 0 || errno == ENOENT) && fsync(directory) == 0;
}

char *mark_trace_path(Fd directory)
{
    char path[PATH_MAX];
    const ssize_t length = readlinkat(directory, MARK_NAME, path, sizeof path);
    return length < 0 ? NULL : g_strndup(path, (size_t)length);
}

bool mark_is_for(Fd directory, const Trace *trace)
{
    enum { MICROSECOND = 1000, TWO_SECONDS = 2000 * 1000 * 1000 }; /* as filesystems round times */
    struct stat mark;
    if (fstatat(directory, MARK_NAME, &mark, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const int64_t marked = time_from_timespec(mark.st_mtim);
    return marked <= trace->started &&
           trace->started < marked + (mark.st_mtim.tv_nsec ? MICROSECOND : TWO_SECONDS);
}
