/* The first phase: the names that only the first tree has are taken away, from the leaves up. An
 * inode that is to get another name goes to wait for it. */
#include <fcntl.h>
#include <stdio.h>

#include "fs/writeback/phases.h"

static void keep(WriteBack *job, const Entry *entry, const Real *real)
{
    const char *why = real->is_mount ? "is a mount" : "has been changed outside the recording";
    staging_note_conflict(job, entry, "%s, so it is kept, though the workload %s it", why,
                          entry->new->name_count ? "moved" : "removed");
}

static void park(WriteBack *job, const Entry *entry, const Real *real)
{
    const Real staged = staged_prepare(job, entry, STAGED_ORIGINAL);
    if (!job->error)
        expect(job, renameat(real->dir, real->name, staged.dir, staged.name) == 0, entry);
}

static void take_file_away(WriteBack *job, const Entry *entry)
{
    const Real staged = staged_find(job, entry, STAGED_ORIGINAL);
    const bool is_wanted = !staged.exists && entry_gains_a_name(job, entry);
    const bool stays = entry_stays(job, entry);
    const Real real = real_find(job, entry, stays && !is_wanted ? -1 : entry->dir, entry->name);
    if (!real.exists)
        return;
    if (is_wanted && real_has_content(job, entry, &real, entry->old)) {
        const Real place = staged_prepare(job, entry, STAGED_ORIGINAL);
        if (!stays)
            park(job, entry, &real);
        else /* where it may not be linked, its new names get a copy */
            expect(job,
                   linkat(real.dir, real.name, place.dir, place.name, 0) == 0 || errno == EPERM,
                   entry);
    } else if (stays) {
        return;
    } else if (real_is_same_file(&real, &staged) || real_equals(job, entry, &real, entry->old)) {
        expect(job, job->error || unlinkat(real.dir, real.name, 0) == 0, entry);
    } else {
        keep(job, entry, &real);
    }
}

static void take_away(WriteBack *job, const Entry *entry, void *unused);

static void take_directory_away(WriteBack *job, const Entry *entry)
{
    const bool stays = entry_stays(job, entry);
    const Real staged = stays ? (Real){0} : staged_find(job, entry, STAGED_ORIGINAL);
    const Real real = staged.exists ? staged : real_find(job, entry, entry->dir, entry->name);
    g_auto(Fd) inner = real_enter(job, entry, &real);
    if (inner >= 0)
        visit_entries(job, job->before, entry->ino, inner, take_away, NULL);
    if (job->error || !real.exists || staged.exists)
        return;
    if (stays) {
        if (inner < 0 && real.is_mount)
            staging_note_conflict(job, entry, "is a mount, so nothing in it is changed or removed");
    } else if (inner >= 0 && entry->new->name_count) {
        park(job, entry, &real);
    } else if (inner < 0 || (unlinkat(real.dir, real.name, AT_REMOVEDIR) != 0 &&
                             expect(job, errno == ENOTEMPTY || errno == EEXIST, entry))) {
        keep(job, entry, &real);
    }
    real_relock(job, entry, &real);
}

static void take_away(WriteBack *job, const Entry *entry, void *unused)
{
    if (S_ISDIR(entry->old->mode))
        take_directory_away(job, entry);
    else
        take_file_away(job, entry);
}

void take_names_away(WriteBack *job)
{
    const Entry root = root_entry(job);
    take_away(job, &root, NULL);
}
