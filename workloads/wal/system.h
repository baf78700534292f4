/* The system calls of the built-in WAL: the kernel's, or those of a disk in memory. */
#pragma once

#include "util/file.h"

typedef struct WalSystem WalSystem;

/* Paths start at the WAL's directory. A call that fails sets errno. */
struct WalSystem {
    bool (*exists)(WalSystem *system, const char *path);
    Fd (*open)(WalSystem *system, const char *path, int flags);
    void (*close)(WalSystem *system, Fd fd);
    bool (*write)(WalSystem *system, Fd fd, const void *bytes, size_t length, uint64_t offset);
    bool (*fsync)(WalSystem *system, Fd fd);
    bool (*fdatasync)(WalSystem *system, Fd fd);
    bool (*rename)(WalSystem *system, const char *from, const char *to);
    bool (*unlink)(WalSystem *system, const char *path);
    GPtrArray *(*list)(WalSystem *system); /* as file_list */
};

typedef struct {
    WalSystem calls;
    Fd directory;
} KernelSystem;

KernelSystem kernel_system(Fd directory);

/* It is not open if `fd` is -1. */
typedef struct {
    WalSystem *system;
    Fd fd;
} WalFile;

static inline void wal_file_close(WalFile *file)
{
    if (file->fd >= 0)
        file->system->close(file->system, file->fd);
    file->fd = -1;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WalFile, wal_file_close)
