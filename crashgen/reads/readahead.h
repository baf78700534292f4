/* Refuses the kernel's readahead over pages in which states differ, so that such a page counts as
 * read only if a program waits for it. For one run. */
#pragma once

#include "crashgen/reads/changes.h"
#include "crashgen/reads/habits.h"
#include "fs/fuse/fs.h"

typedef struct {
    const Changes *changes;
    Habits *habits;
    uint64_t run;

    /* Private. */
    GHashTable *refused; /* by page */
    guint extra_requests;
} Readahead;

bool readahead_refuses(Readahead *readahead, const Read *read);
/* Of each READ_DATA that is served. */
void readahead_note(Readahead *readahead, const Read *read);
/* Adds to the habits, too. */
void readahead_clear(Readahead *readahead);
