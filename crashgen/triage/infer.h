/* Which operations a state that a kernel made has lost. */
#pragma once

#include "crashgen/model/loss_set.h"

/* Replaces the state's losses with those that come closest to explaining it. */
void losses_infer(LossSet *set, Cursor *cursor, State *state);
