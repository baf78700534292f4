/* Delays that bring out races. A real disk is slow, and a real thread can be preempted; here a sync
 * takes microseconds, so nothing would ever overtake one. A few requests of each pattern are
 * therefore held for a moment, within a fixed budget. That is all that happens to them, so it
 * cannot make a correct program fail.
 *
 * - A sync is held so that a reply which was sent before it can become an ack.
 * - A direct write is held so that a sync which did not wait for it can pass it.
 * - After it has given a name, a thread is held while others are at work, so that one of them can
 *   rely on the name before it is synced. */
#pragma once

#include "fs/fuse/fs.h"

typedef struct Holds Holds;

Holds *holds_new(const Tree *tree);
/* All must have been released. */
void holds_free(Holds *holds);

/* After an operation has been recorded. True if its thread's next walk of a path is to be held. */
bool holds_observe(Holds *holds, const Op *op);
/* True if it has kept the request. */
bool holds_take(Holds *holds, const Arrival *arrival);
/* One whose time is up, or with `all` any one; NULL if there is none. */
Arrival *holds_release(Holds *holds, bool all);
bool holds_are_empty(const Holds *holds);
