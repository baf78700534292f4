/* Where a kill of the workload leaves something in the page cache that a later power cut can lose.
 */
#pragma once

#include "crashgen/model/plan.h"

/* The cuts (Seq), in the order to try them. Those where most is at stake come first: before a sync,
 * and at the end, and of these the first of each kind before any is repeated. */
GArray *kill_points(const Plan *plan, uint64_t seed, Seq first_cut, Seq last_cut);
