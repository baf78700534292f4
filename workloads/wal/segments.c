/* Naming, creating, installing and archiving segments. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "workloads/wal/policy.h"

enum { ZERO_CHUNK = 256 << 10 };

uint64_t wal_install(Wal *wal, const char *path, uint64_t first, uint64_t last, RenameKind kind)
{
    lock_acquire(wal->options.scheduler, &wal->control_lock);
    uint64_t segment = first;
    while (segment <= last && wal_exists(wal, segment_name(wal, segment).text))
        segment++;
    if (segment > last)
        segment = 0;
    else if (kind == BARE_RENAME)
        wal_rename(wal, path, segment_name(wal, segment).text);
    else
        wal_rename_durably(wal, path, segment_name(wal, segment).text, ".");
    if (kind == DURABLE_RENAME && wal->options.policy->install_raises_frontier)
        wal_raise_frontier(wal, segment);
    lock_release(wal->options.scheduler, &wal->control_lock);
    return segment;
}

/* Written, not allocated, so that a commit's fdatasync has no metadata to wait for. */
static WalFile create_zeroed(Wal *wal, const char *path)
{
    const uint64_t size = wal->options.segment_size;
    const size_t chunk = MIN(size, (uint64_t)ZERO_CHUNK);
    /* Touched first: FUSE splits a write at a page fault, and a schedule would not replay exactly.
     */
    g_autofree uint8_t *zeros = g_malloc(chunk);
    explicit_bzero(zeros, chunk);
    const WalFile file = wal_open_file(wal, path, O_WRONLY | O_CREAT | O_EXCL);
    for (uint64_t at = 0; at < size; at += chunk)
        wal_write(wal, file, path, zeros, chunk, at);
    return file;
}

WalFile wal_open_segment(Wal *wal, uint64_t segment, unsigned creator)
{
    const WalName name = segment_name(wal, segment);
    const WalFile existing = wal_open_file(wal, name.text, O_RDWR);
    if (existing.fd >= 0)
        return existing;
    g_autofree char *temporary = g_strdup_printf("xlogtemp.%u", creator);
    wal_unlink(wal, temporary);
    g_auto(WalFile) file = create_zeroed(wal, temporary);
    scheduler_hint_race(wal->options.scheduler);
    wal_fsync_open(wal, file, temporary);
    /* If the name was taken meanwhile, the new file serves as a later segment. */
    wal_install(wal, temporary, segment, UINT64_MAX - 1, DURABLE_RENAME);
    return wal_open_file(wal, name.text, O_RDWR);
}

bool wal_has_unarchived(Wal *wal)
{
    return wal->last_done < wal->last_ready;
}

bool wal_archive(Wal *wal)
{
    if (!wal_step(wal) || !wal_observe(wal, wal_has_unarchived(wal)))
        return false;
    const uint64_t segment = wal_observe(wal, wal->last_done + 1);
    wal_rename_durably(wal, status_name(wal, segment, ".ready").text,
                       status_name(wal, segment, ".done").text, STATUS_PREFIX);
    wal->last_done = segment;
    return true;
}

void wal_make_segments(Wal *wal, uint64_t count)
{
    for (uint64_t segment = 1; segment <= count; segment++) {
        g_auto(WalFile) file = create_zeroed(wal, segment_name(wal, segment).text);
        if (segment < count) {
            g_auto(WalFile) done =
                wal_open_file(wal, status_name(wal, segment, ".done").text, O_WRONLY | O_CREAT);
        }
    }
}

bool wal_populate(Fd directory, uint64_t segment_size, uint64_t count, GError **error)
{
    g_autoptr(Wal) wal =
        wal_open(directory, &(WalOptions){.segment_size = segment_size}, segment_size);
    if (mkdirat(directory, STATUS_PREFIX, S_IRWXU) != 0 && errno != EEXIST)
        wal_fail(wal, "make", STATUS_PREFIX);
    wal_make_segments(wal, count);
    if (syncfs(directory) != 0)
        wal_fail(wal, "sync", "its directory");
    return wal_check(wal, error);
}
