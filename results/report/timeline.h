/* A crash state's timeline, as values for the page: a lane for each thread, a row for each
 * operation. Time is counted in slots: one for each operation shown, one for each run left out. */
#pragma once

#include <jansson.h>

#include "results/explain/reconstruction.h"

json_t *timeline_values(Reconstruction *rebuilt);
