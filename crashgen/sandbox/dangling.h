/* Links to a missing name, in a real directory that cannot be covered. Such a link may be a mere
 * label, whose text matters. Or a program may resolve it by itself and create the name, for real.
 * So a trial run is pointed into the copy, and a second is told of what the trial did not create.
 */
#pragma once

#include "trace/tree/tree.h"
#include "util/error.h"

typedef struct Dangling Dangling;

Dangling *dangling_new(void);
void dangling_free(Dangling *dangling);

/* Whether this run may learn of a way to the path. */
bool dangling_may_tell(Dangling *dangling, const char *missing);
/* Of each name that the run makes in the copy. */
void dangling_note_name(Dangling *dangling, const Tree *copy, Ino dir, const char *name);
/* An error if a path that this run was told of has come to exist. */
bool dangling_are_absent(const Dangling *dangling, GError **error);
/* True if it was a trial. One that was stopped has not shown all that it would create. */
bool dangling_end_run(Dangling *dangling, bool was_stopped);
