/* The advice that `show` gives. */
#pragma once

#include "crashgen/model/plan.h"

/* The syncs that make all of a lost effect's operation durable, or its times, under the plan's
 * model, such as "an fsync of the directory 'wal'". */
char *remedy_for(const Plan *plan, const State *state, EffectId lost);
