/* The kernel fetches a file's whole status to walk a path or to open the file, and would then
 * answer stat from its cache. Here it may keep a status only once a program has asked for that. The
 * system call in which the program waits tells whether it has. For one run. */
#pragma once

#include "crashgen/reads/changes.h"
#include "crashgen/reads/habits.h"
#include "fs/fuse/fs.h"

typedef struct {
    const Changes *changes;
    Habits *habits;
    uint64_t run;
    bool checks_permissions; /* as sandbox_checks_permissions */
    bool ignores_times;      /* then only the size of a file that is never opened is worth it */
    ReadObserver *observe;   /* hears of what a withheld status did give away */
    void *context;

    /* Private. */
    GHashTable *inodes; /* whose status was asked for: what has become of it */
    GHashTable
        *suspects; /* by thread: a directory that it has stat'ed, unless it goes on into it */
    guint extra_requests;
} StatusGuard;

bool status_guard_withholds(StatusGuard *guard, const Tree *tree, const Read *read);
/* Of each READ_ENTRY. */
void status_guard_note_lookup(StatusGuard *guard, const Read *read);
/* May still call `observe`. Adds to the habits, too. */
void status_guard_clear(StatusGuard *guard);
