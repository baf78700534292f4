#include "workloads/wal/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static Fd directory_of(const WalSystem *system)
{
    return ((const KernelSystem *)system)->directory;
}

static bool call_stat(WalSystem *system, const char *path)
{
    struct stat status;
    return fstatat(directory_of(system), path, &status, 0) == 0;
}

static Fd call_open(WalSystem *system, const char *path, int flags)
{
    return openat(directory_of(system), path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static void call_close(WalSystem *system, Fd fd)
{
    fd_close(&fd);
}

static bool call_write(WalSystem *system, Fd fd, const void *bytes, size_t length, uint64_t offset)
{
    return file_write_at(fd, bytes, length, offset);
}

static bool call_fsync(WalSystem *system, Fd fd)
{
    return fsync(fd) == 0;
}

static bool call_fdatasync(WalSystem *system, Fd fd)
{
    return fdatasync(fd) == 0;
}

static bool call_rename(WalSystem *system, const char *from, const char *to)
{
    return renameat(directory_of(system), from, directory_of(system), to) == 0;
}

static bool call_unlink(WalSystem *system, const char *path)
{
    return unlinkat(directory_of(system), path, 0) == 0;
}

static GPtrArray *call_list(WalSystem *system)
{
    return file_list(directory_of(system));
}

KernelSystem kernel_system(Fd directory)
{
    return (KernelSystem){.calls = {.exists = call_stat,
                                    .open = call_open,
                                    .close = call_close,
                                    .write = call_write,
                                    .fsync = call_fsync,
                                    .fdatasync = call_fdatasync,
                                    .rename = call_rename,
                                    .unlink = call_unlink,
                                    .list = call_list},
                          .directory = directory};
}
