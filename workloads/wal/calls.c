/* System calls and shared memory, with a step for the scheduler before each. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "workloads/wal/engine.h"

void wal_fail(Wal *wal, const char *action, const char *path)
{
    GError *error = NULL, *none = NULL;
    error_set(&error, errno, "the WAL cannot %s %s", action, path);
    if (!atomic_compare_exchange_strong(&wal->error, &none, error))
        g_error_free(error);
}

bool wal_check(Wal *wal, GError **error)
{
    const GError *first = wal->error;
    return !first || fail(error, "%s", first->message);
}

bool wal_step(Wal *wal)
{
    scheduler_step(wal->options.scheduler);
    return !wal->error;
}

bool wal_exists(Wal *wal, const char *path)
{
    struct stat status;
    return wal_step(wal) && fstatat(wal->directory, path, &status, 0) == 0;
}

Fd wal_open_file(Wal *wal, const char *path, int flags)
{
    if (!wal_step(wal))
        return -1;
    const Fd fd = openat(wal->directory, path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 && (errno != ENOENT || flags & O_CREAT))
        wal_fail(wal, "open", path);
    return fd;
}

void wal_write(Wal *wal, Fd fd, const char *path, const void *bytes, size_t length, uint64_t offset)
{
    if (wal_step(wal) && !file_write_at(fd, bytes, length, offset))
        wal_fail(wal, "write", path);
}

void wal_fsync(Wal *wal, const char *path)
{
    g_auto(Fd) fd = wal_open_file(wal, path, O_RDONLY);
    if (fd >= 0 && wal_step(wal) && fsync(fd) != 0)
        wal_fail(wal, "sync", path);
}

void wal_rename(Wal *wal, const char *from, const char *to)
{
    if (wal_step(wal) && renameat(wal->directory, from, wal->directory, to) != 0)
        wal_fail(wal, "rename", from);
    scheduler_hint_race(wal->options.scheduler);
}

void wal_unlink(Wal *wal, const char *path)
{
    if (wal_step(wal) && unlinkat(wal->directory, path, 0) != 0 && errno != ENOENT)
        wal_fail(wal, "remove", path);
}

void wal_rename_durably(Wal *wal, const char *from, const char *to, const char *directory)
{
    wal_fsync(wal, from);
    wal_fsync(wal, to); /* a file that it would replace */
    wal_rename(wal, from, to);
    wal_fsync(wal, to);
    wal_fsync(wal, directory);
}

void wal_raise_frontier(Wal *wal, uint64_t segment)
{
    wal_step(wal);
    for (uint64_t seen = wal->frontier;
         seen < segment && !atomic_compare_exchange_weak(&wal->frontier, &seen, segment);) {
    }
}

bool wal_is_past_frontier(Wal *wal, uint64_t segment)
{
    wal_step(wal);
    return segment > wal->frontier;
}

void wal_set_marker(Wal *wal, bool is_set)
{
    wal_step(wal);
    wal->is_batch_active = is_set;
}

bool wal_is_marker_set(Wal *wal)
{
    wal_step(wal);
    return wal->is_batch_active;
}
