/* What a checker always asks for in the end. To withhold that costs requests and gains nothing.
 * Safe for several threads. */
#pragma once

#include <stdbool.h>

#include "util/hash.h"

typedef struct Habits Habits;

Habits *habits_new(void);
void habits_free(Habits *habits);

/* Takes note of whether a run asked for something that was withheld from it. */
void habits_note(Habits *habits, Hash thing, bool was_wanted);
/* False now and then whatever is known, since habits change with the states. `run` counts them. */
bool habits_include(Habits *habits, Hash thing, uint64_t run);
