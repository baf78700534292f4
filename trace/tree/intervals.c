/* A key stands wherever the value changes, and only there. */
#include "trace/tree/intervals.h"

static const MapType step_type = {sizeof(int32_t), NULL, NULL};

int32_t intervals_at(Intervals intervals, uint64_t offset)
{
    const int32_t *value = map_floor(intervals, &offset);
    return value ? *value : 0;
}

void intervals_set(Intervals *intervals, Range range, int32_t value)
{
    if (range_is_empty(range))
        return;
    const int32_t before = range.from ? intervals_at(*intervals, range.from - 1) : 0;
    const int32_t after = intervals_at(*intervals, range.to);
    map_remove(&step_type, intervals, range.from, range.to);
    if (before != value)
        *(int32_t *)map_edit(&step_type, intervals, range.from) = value;
    if (after != value)
        *(int32_t *)map_edit(&step_type, intervals, range.to) = after;
}

Range intervals_next(Intervals intervals, Range range)
{
    if (range_is_empty(range))
        return range;
    if (!intervals_at(intervals, range.from)) {
        range.from++;
        if (!map_ceiling(intervals, &range.from) || range.from >= range.to)
            return (Range){0, 0};
    }
    uint64_t end = range.from + 1;
    map_ceiling(intervals, &end);
    return (Range){range.from, MIN(end, range.to)};
}

Range intervals_hull(Intervals intervals)
{
    Range hull = {0, UINT64_MAX};
    map_ceiling(intervals, &hull.from);
    return map_floor(intervals, &hull.to) ? hull : (Range){0, 0};
}

void intervals_clear(Intervals *intervals)
{
    map_release(&step_type, g_steal_pointer(intervals));
}
