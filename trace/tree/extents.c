#include "trace/tree/extents.h"

#include <string.h>

#include "util/array.h"

static const MapType span_type = {sizeof(Span), NULL, NULL};

void extents_release(Extents extents)
{
    map_release(&span_type, extents);
}

static void set_span(Extents *extents, uint64_t offset, Span span)
{
    *(Span *)map_edit(&span_type, extents, offset) = span;
}

/* The rest of the extent that begins below `offset` and covers it; empty if there is none. */
static Span rest_across(Extents extents, uint64_t offset, uint64_t *start)
{
    *start = offset - 1;
    const Span *span = offset ? map_floor(extents, start) : NULL;
    if (!span || *start + span->length <= offset)
        return (Span){NULL, 0};
    return (Span){span->bytes + (offset - *start), span->length - (offset - *start)};
}

void extents_put(Extents *extents, Range range, const uint8_t *bytes)
{
    if (range_is_empty(range))
        return;
    uint64_t start;
    const Span tail = rest_across(*extents, range.to, &start);
    if (rest_across(*extents, range.from, &start).length)
        ((Span *)map_edit(&span_type, extents, start))->length = range.from - start;
    if (bytes)
        set_span(extents, range.from, (Span){bytes, range.to - range.from});
    map_remove(&span_type, extents, range.from + (bytes != NULL), range.to - 1);
    if (tail.length)
        set_span(extents, range.to, tail);
}

Span extents_span(Extents extents, Range range)
{
    uint64_t start = range.from;
    const Span *span = map_floor(extents, &start);
    if (span && start + span->length > range.from)
        return (Span){span->bytes + (range.from - start),
                      MIN(start + span->length, range.to) - range.from};
    start = range.from;
    return (Span){NULL,
                  (map_ceiling(extents, &start) ? MIN(start, range.to) : range.to) - range.from};
}

typedef struct {
    uint8_t *buffer;
    Range range;
    uint64_t filled; /* up to this offset */
} Gathering;

static void gather_extent(void *context, uint64_t offset, const void *unused, const void *value)
{
    Gathering *view = context;
    const Span *span = value;
    const uint64_t length = MIN(span->length, view->range.to - offset);
    memset(view->buffer + (view->filled - view->range.from), 0, offset - view->filled);
    memcpy(view->buffer + (offset - view->range.from), span->bytes, length);
    view->filled = offset + length;
}

const uint8_t *extents_view(Extents extents, Range range, uint8_t *buffer)
{
    if (range_is_empty(range))
        return buffer;
    const Span first = extents_span(extents, range);
    if (first.bytes && first.length == range.to - range.from)
        return first.bytes;
    Gathering view = {.buffer = buffer, .range = range, .filled = range.from};
    if (first.bytes)
        gather_extent(&view, range.from, NULL, &first);
    map_walk(extents, range.from + first.length, range.to - 1, gather_extent, &view);
    memset(buffer + (view.filled - range.from), 0, range.to - view.filled);
    return buffer;
}

/* One side of a diff, with the stretch that was last seen there: most lookups fall in that. */
typedef struct {
    Extents extents;
    uint64_t start;
    Span span;
} Side;

typedef struct {
    Side before, after;
    uint64_t compared; /* everything below is done */
    GArray *ranges;
} Diff;

static Span side_span(Side *side, Range range)
{
    if (range.from < side->start || range.from - side->start >= side->span.length) {
        side->start = range.from;
        side->span = extents_span(side->extents, (Range){range.from, UINT64_MAX});
    }
    const uint64_t skipped = range.from - side->start;
    return (Span){side->span.bytes ? side->span.bytes + skipped : NULL,
                  MIN(side->span.length - skipped, range.to - range.from)};
}

/* Returns the extent, or an empty one for NULL. */
static Span side_meet(Side *side, uint64_t offset, const Span *extent)
{
    if (!extent)
        return (Span){0};
    side->start = offset;
    return side->span = *extent;
}

static void compare_extent(void *context, uint64_t offset, const void *before, const void *after)
{
    Diff *diff = context;
    const Span old = side_meet(&diff->before, offset, before);
    const Span new = side_meet(&diff->after, offset, after);
    const uint64_t end = offset + MAX(old.length, new.length);
    if (old.bytes == new.bytes)
        offset += MIN(old.length, new.length);
    for (uint64_t at = MAX(offset, diff->compared); at < end; at = diff->compared) {
        const Span a = side_span(&diff->before, (Range){at, end});
        const Span b = side_span(&diff->after, (Range){at, at + a.length});
        diff->compared = at + b.length;
        if (a.bytes == b.bytes)
            continue;
        if (diff->ranges->len && ARRAY_LAST(diff->ranges, Range).to == at)
            ARRAY_LAST(diff->ranges, Range).to = diff->compared;
        else
            ARRAY_PUSH(diff->ranges, Range, at, diff->compared);
    }
}

GArray *extents_diff(Extents before, Extents after)
{
    Diff diff = {.before.extents = before, .after.extents = after, .ranges = ARRAY_NEW(Range)};
    map_diff(before, after, compare_extent, &diff);
    return diff.ranges;
}

bool bytes_are_zero(const uint8_t *bytes, size_t length)
{
    return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}
