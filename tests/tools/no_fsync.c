/* Preloaded, this turns a program's fsync calls into nothing: all, or those of the files whose
 * paths match the pattern in NO_FSYNC_OF. Its fdatasync calls stay. */
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int fd)
{
    const char *pattern = getenv("NO_FSYNC_OF");
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!pattern || (readlink(link, path, sizeof path - 1) > 0 && fnmatch(pattern, path, 0) == 0))
        return 0;
    return (int)syscall(SYS_fsync, fd);
}
