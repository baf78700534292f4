/* Before anything is changed: whether there is the room, and the right, to finish. */
#include <fcntl.h>
#include <sys/statvfs.h>

#include "fs/writeback/phases.h"
#include "util/clock.h"

typedef struct {
    int64_t bytes, inodes; /* that will be taken, less those that are freed */
    GHashTable *counted;
} Demand;

static void expect_mutable(WriteBack *job, const Entry *entry, const Real *real)
{
    errno = EPERM;
    expect(job, !(real->status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)), entry);
}

/* What we own we can unlock. */
static void expect_access(WriteBack *job, const Entry *entry, const Real *real, int access)
{
    expect(job,
           faccessat(real->dir, real->name, access, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0 ||
               (errno == EACCES && real_is_ours(real)),
           entry);
}

/* A file that is no longer ours to edit is no obstacle: the workload's version goes beside it. */
static void expect_rights(WriteBack *job, const Entry *entry, const Real *real)
{
    const InodeDifference difference = inode_compare(entry->old, entry->new);
    if (difference & DIFFERS_IN_ENTRIES || !entry_stays(job, entry) || entry_is_edited(entry))
        expect_mutable(job, entry, real);
    if (difference & DIFFERS_IN_ENTRIES || entry->ino == job->volume)
        expect_access(job, entry, real, W_OK);
}

/* A guess, which reads no content. */
static bool looks_unchanged(const Real *real, const Inode *old)
{
    return real->status.stx_size == old->size &&
           real->status.stx_mtime.tv_sec == time_to_timespec(old->mtime).tv_sec;
}

static bool takes_room(const WriteBack *job, const Entry *entry)
{
    return entry->new->name_count &&
           (!entry->old || entry_is_edited(entry) || entry_gains_a_name(job, entry));
}

/* A file that is still there is either used again, or freed. */
static void count_original(const WriteBack *job, const Entry *entry, const Real *real,
                           Demand *demand)
{
    if (!looks_unchanged(real, entry->old) ||
        !g_hash_table_add(demand->counted, GUINT_TO_POINTER(entry->ino)))
        return;
    const bool is_freed =
        !entry->new->name_count && real->status.stx_nlink <= entry->old->name_count;
    if (is_freed || takes_room(job, entry)) {
        demand->bytes -=
            (int64_t)(is_freed ? real->status.stx_blocks * S_BLKSIZE : entry->old->allocated);
        demand->inodes--;
    }
}

static void survey_entry(WriteBack *job, const Entry *entry, void *demand)
{
    const Real real = real_find(job, entry, entry->dir, entry->name);
    if (!real.exists || real.is_mount ||
        (real.status.stx_mode & S_IFMT) != (entry->old->mode & S_IFMT))
        return;
    expect_rights(job, entry, &real);
    if (!S_ISDIR(entry->old->mode)) {
        count_original(job, entry, &real, demand);
        return;
    }
    ((Demand *)demand)->inodes -=
        entry->ino != job->volume && (!entry->new->name_count || takes_room(job, entry));
    expect_access(job, entry, &real, X_OK);
    if (faccessat(real.dir, real.name, X_OK, AT_EACCESS) != 0)
        return;
    g_auto(Fd) inner = openat(real.dir, real.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (expect(job, inner >= 0, entry))
        visit_entries(job, job->before, entry->ino, inner, survey_entry, demand);
}

static void count_results(const WriteBack *job, Demand *demand)
{
    GHashTableIter each;
    gpointer key;
    for (g_hash_table_iter_init(&each, job->touched); g_hash_table_iter_next(&each, &key, NULL);) {
        const Ino ino = GPOINTER_TO_UINT(key);
        const Entry entry = {
            .ino = ino, .old = tree_inode(job->before, ino), .new = tree_inode(job->after, ino)};
        if (takes_room(job, &entry)) {
            demand->bytes += (int64_t)entry.new->allocated;
            demand->inodes++;
        }
    }
}

void survey(WriteBack *job)
{
    enum { OWN_INODES = 1 + PHASES };
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    Demand demand = {.inodes = OWN_INODES, .counted = counted};
    const Entry root = root_entry(job);
    survey_entry(job, &root, &demand);
    count_results(job, &demand);
    struct statvfs room;
    if (job->error || fstatvfs(job->root, &room) != 0)
        return;
    const int64_t free_bytes =
        (int64_t)((geteuid() == 0 ? room.f_bfree : room.f_bavail) * room.f_frsize);
    if (room.f_blocks && demand.bytes > free_bytes) {
        g_autofree char *lacking =
            g_format_size_full((uint64_t)(demand.bytes - free_bytes), G_FORMAT_SIZE_IEC_UNITS);
        error_set(&job->error, ENOSPC, "%s needs %s more than is free", job->path, lacking);
    } else if (room.f_files && demand.inodes > (int64_t)room.f_favail) {
        error_set(&job->error, ENOSPC, "%s needs %" G_GINT64_FORMAT " more inodes than are free",
                  job->path, demand.inodes - (int64_t)room.f_favail);
    }
}
