/* The last phase: what waits gets its names, from the leaves up. No name is ever replaced. */
#include <fcntl.h>
#include <stdio.h>

#include "fs/writeback/phases.h"
#include "trace/disk/export.h"

#define ASIDE_SUFFIX ".powercut-workload"

static int rename_to_free_name(const Real *from, Fd dir, const char *name)
{
    const int result = renameat2(from->dir, from->name, dir, name, RENAME_NOREPLACE);
    if (result == 0 || errno != EINVAL)
        return result;
    /* NFS lacks the flag. */
    if (faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return renameat(from->dir, from->name, dir, name);
    errno = EEXIST;
    return -1;
}

/* False with errno set. An earlier attempt may have got there already. */
static bool give_name(WriteBack *job, const Entry *entry, const Real *staged, Real *named)
{
    const int result = entry->new->name_count > 1
                           ? linkat(staged->dir, staged->name, named->dir, named->name, 0)
                           : rename_to_free_name(staged, named->dir, named->name);
    const int cause = errno;
    if (result != 0 || S_ISDIR(entry->new->mode))
        *named = real_find(job, entry, named->dir, named->name);
    errno = cause;
    return result == 0 || real_is_same_file(named, staged);
}

/* Beside the name that it should have had, or if that directory is closed to us, in the root. */
static Real set_aside(WriteBack *job, const Entry *entry, const Real *staged)
{
    enum { ROOM_FOR_NUMBER = 12 };
    const bool is_beside = faccessat(entry->dir, ".", W_OK, AT_EACCESS) == 0;
    Real aside = {.dir = is_beside ? entry->dir : job->root};
    for (unsigned number = 1;; number++) {
        const int length =
            snprintf(aside.name, sizeof aside.name, "%.*s" ASIDE_SUFFIX,
                     (int)(NAME_MAX - sizeof ASIDE_SUFFIX - ROOM_FOR_NUMBER), entry->name);
        if (number > 1)
            snprintf(aside.name + length, sizeof aside.name - (size_t)length, "-%u", number);
        const Real there = real_find(job, entry, aside.dir, aside.name);
        const bool is_due_later =
            tree_lookup(job->after, is_beside ? entry->dir_ino : job->volume, aside.name);
        if (!is_due_later && (!there.exists || real_is_same_file(&there, staged)))
            break;
    }
    g_autofree char *path = entry_path(job, entry);
    g_autofree char *parent = is_beside ? g_path_get_dirname(path) : g_strdup(job->path);
    staging_note_conflict(
        job, entry,
        "has been changed outside the recording, so it is kept; the workload's version is %s/%s",
        parent, aside.name);
    expect(job, job->error || give_name(job, entry, staged, &aside), entry);
    return aside;
}

/* Returns where it went. */
static Real place(WriteBack *job, const Entry *entry, const Real *staged, Staged form)
{
    Real named = {.dir = entry->dir};
    g_strlcpy(named.name, entry->name, sizeof named.name);
    if (job->error)
        return named;
    if (give_name(job, entry, staged, &named)) {
        if (form != STAGED_ORIGINAL && entry->old)
            staging_note_conflict(job, entry,
                                  "had gone or changed outside the recording; it is made anew, "
                                  "with what the workload left");
        return named;
    }
    if (!expect(job, errno == EEXIST || errno == EACCES, entry))
        return named;
    const bool is_there = form == STAGED_COPY && !S_ISDIR(entry->new->mode) &&
                          real_equals(job, entry, &named, entry->new);
    return is_there ? named : set_aside(job, entry, staged);
}

static void place_file(WriteBack *job, const Entry *entry)
{
    for (Staged form = entry->old && !entry_stays(job, entry) ? STAGED_ORIGINAL : STAGED_COPY;
         form <= STAGED_COPY; form++) {
        const Real staged = staged_find(job, entry, form);
        if (staged.exists)
            place(job, entry, &staged, form);
    }
}

static void place_entry(WriteBack *job, const Entry *entry, void *unused);

typedef struct {
    Real real;
    bool waits;
    Staged form; /* if it does */
} Directory;

/* The one that the entries are to go in. */
static Directory choose_directory(WriteBack *job, const Entry *entry)
{
    const Real named = real_find(job, entry, entry->dir, entry->name);
    for (Staged form = STAGED_ORIGINAL; form <= STAGED_STAND_IN && entry->ino != job->volume;
         form++) {
        const Real staged = staged_find(job, entry, form);
        /* If somebody else has made the directory too, the two become one. */
        const bool joins = form != STAGED_ORIGINAL && staged.exists && real_is_directory(&named) &&
                           unlinkat(staged.dir, staged.name, AT_REMOVEDIR) == 0;
        if (staged.exists && !joins)
            return (Directory){.real = staged, .waits = true, .form = form};
    }
    if (real_is_directory(&named))
        return (Directory){.real = named};
    const Real place = staged_prepare(job, entry, STAGED_STAND_IN);
    expect(job, job->error || inode_create(entry->new, place.dir, place.name), entry);
    return (Directory){
        .real = staged_find(job, entry, STAGED_STAND_IN), .waits = true, .form = STAGED_STAND_IN};
}

static void set_attributes(WriteBack *job, const Entry *entry, const Directory *directory)
{
    const Real *real = &directory->real;
    const bool is_made_by_us = directory->waits && directory->form != STAGED_ORIGINAL;
    if (is_made_by_us) {
        expect(job,
               inode_export_attributes(NULL, entry->new, real->dir, real->name, entry->new->mode),
               entry);
    } else if (!entry->old || !entry_is_edited(entry)) {
        return;
    } else if (real_may_be_edited(job, entry, real)) {
        expect(job,
               inode_export_attributes(entry->old, entry->new, real->dir, real->name,
                                       real->status.stx_mode),
               entry);
        real_keep_mode(job, entry, real);
    } else {
        staging_note_conflict(job, entry,
                              "has had its attributes changed outside the recording, so they are "
                              "kept; the workload left it with mode %04o and owner %u:%u",
                              entry->new->mode &ALLPERMS, entry->new->uid, entry->new->gid);
    }
}

static void place_directory(WriteBack *job, const Entry *entry)
{
    Directory directory = choose_directory(job, entry);
    Real *real = &directory.real;
    g_auto(Fd) inner = real_enter(job, entry, real);
    visit_entries(job, job->after, entry->ino, inner, place_entry, NULL);
    if (job->error)
        return;
    if (directory.waits && directory.form == STAGED_STAND_IN &&
        unlinkat(real->dir, real->name, AT_REMOVEDIR) == 0)
        return; /* the workload left nothing in it */
    set_attributes(job, entry, &directory);
    *real = real_find(job, entry, real->dir, real->name);
    if (directory.waits) {
        real_unlock(job, entry, real, W_OK);
        *real = place(job, entry, real, directory.form);
    }
    real_relock(job, entry, real);
}

static void place_entry(WriteBack *job, const Entry *entry, void *unused)
{
    if (S_ISDIR(entry->new->mode))
        place_directory(job, entry);
    else
        place_file(job, entry);
}

void place_names(WriteBack *job)
{
    const Entry root = root_entry(job);
    place_entry(job, &root, NULL);
}
