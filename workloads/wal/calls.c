/* System calls and shared memory, with a step for the scheduler before each. */
#include <fcntl.h>

#include "crashgen/check/wal_promises.h"
#include "workloads/wal/engine.h"

void wal_fail(Wal *wal, const char *action, const char *path)
{
    if (wal->error)
        return;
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
    WalSystem *system = wal->options.system;
    return wal_step(wal) && wal_observe(wal, system->exists(system, path));
}

WalFile wal_open_file(Wal *wal, const char *path, int flags)
{
    WalFile file = {.system = wal->options.system, .fd = -1};
    if (!wal_step(wal))
        return file;
    file.fd = file.system->open(file.system, path, flags);
    if (file.fd < 0 && (errno != ENOENT || flags & O_CREAT))
        wal_fail(wal, "open", path);
    wal_observe(wal, file.fd >= 0);
    return file;
}

void wal_write(Wal *wal, WalFile file, const char *path, const void *bytes, size_t length,
               uint64_t offset)
{
    if (wal_step(wal) && !file.system->write(file.system, file.fd, bytes, length, offset))
        wal_fail(wal, "write", path);
}

void wal_fsync_open(Wal *wal, WalFile file, const char *path)
{
    if (wal_step(wal) && !file.system->fsync(file.system, file.fd))
        wal_fail(wal, "sync", path);
}

void wal_fdatasync_open(Wal *wal, WalFile file, const char *path)
{
    if (wal_step(wal) && !file.system->fdatasync(file.system, file.fd))
        wal_fail(wal, "sync", path);
}

void wal_fsync(Wal *wal, const char *path)
{
    g_auto(WalFile) file = wal_open_file(wal, path, O_RDONLY);
    if (file.fd >= 0)
        wal_fsync_open(wal, file, path);
}

void wal_rename(Wal *wal, const char *from, const char *to)
{
    WalSystem *system = wal->options.system;
    if (wal_step(wal) && !system->rename(system, from, to))
        wal_fail(wal, "rename", from);
    if (wal_is_segment_name(to))
        scheduler_hint_race(wal->options.scheduler);
}

void wal_unlink(Wal *wal, const char *path)
{
    WalSystem *system = wal->options.system;
    if (wal_step(wal) && !system->unlink(system, path) && errno != ENOENT)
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
    return wal_observe(wal, segment > wal->frontier);
}

void wal_set_marker(Wal *wal, bool is_set)
{
    wal_step(wal);
    wal->is_batch_active = is_set;
}

bool wal_is_marker_set(Wal *wal)
{
    wal_step(wal);
    return wal_observe(wal, wal->is_batch_active);
}
