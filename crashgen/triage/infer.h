/* Which operations a state that a kernel made has lost. */
#pragma once

#include "crashgen/model/loss_set.h"

/* Replaces the state's losses with those that come closest to explaining it. */
void losses_infer(LossSet *set, Cursor *cursor, State *state);

/* The set of the paths at which the state is not as the intact directory. */
GHashTable *damaged_paths(const State *state);
