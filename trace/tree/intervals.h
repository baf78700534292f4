/* A number for every byte of a file, kept as runs. It is 0 wherever nothing was set. */
#pragma once

#include "trace/tree/extents.h"

typedef Map Intervals;

void intervals_set(Intervals *intervals, Range range, int32_t value);
int32_t intervals_at(Intervals intervals, uint64_t offset);
/* The first run in `range` that is not 0, cut to it; empty if there is none. */
Range intervals_next(Intervals intervals, Range range);
/* From the first byte that is not 0 to the last. */
Range intervals_hull(Intervals intervals);

void intervals_clear(Intervals *intervals);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Intervals, intervals_clear)
