/* File descriptors that close themselves, and the few file chores that several parts share. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#include "util/error.h"

typedef int Fd;

static inline void fd_close(Fd *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)

/* These return false, or NULL, with errno set. */
bool file_write_at(Fd fd, const void *bytes, size_t length, uint64_t offset);
/* For reading, with no link followed and, where we have the right, no change of its access time. */
Fd file_open_unnoticed(Fd directory, const char *name, int flags);
/* The names in a directory, sorted, without "." and "..". */
GPtrArray *file_list(Fd directory);
/* Follows no symbolic link and enters no mount. A name that is absent is no error. */
bool file_remove_all(Fd directory, const char *name);
bool file_sync(const char *path);
/* Makes the name of `path` durable. */
bool file_sync_parent(const char *path);

/* A file in the temporary directory that has no name, so nothing is left of it after a kill. */
Fd file_open_scratch(GError **error);

/* The absolute path with links resolved as far as it exists. */
char *path_resolve(const char *path);
/* Whether resolved `path` is `directory` or lies below it. */
bool path_is_within(const char *path, const char *directory);
