/* The real filesystem, copied into a tree as far as it is read. It is never opened for writing. */
#pragma once

#include "fs/fuse/fs.h"

typedef struct Outside Outside;

/* Fills `tree`, which must outlive it. In the copy, each of `directories` is a link to that same
 * path, and so are the devices that store nothing, such as /dev/null: these stand for the real
 * thing. */
Outside *outside_new(Tree *tree, char **directories);
void outside_free(Outside *outside);

/* Whether anything has been asked of it since it was begun. */
bool outside_is_used(const Outside *outside);
/* Begins it, on a tree that is empty again. */
void outside_begin(Outside *outside);

/* Brings in what that read needs. The bytes of a file stay only until the next call. */
void outside_load(Outside *outside, const Read *read);
/* False if a file could not be read. */
bool outside_check(const Outside *outside, GError **error);
