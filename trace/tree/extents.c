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

const uint8_t *extents_view(Extents extents, Range range, uint8_t *buffer)
{
    for (uint64_t at = range.from; at < range.to;) {
        const Span span = extents_span(extents, (Range){at, range.to});
        if (span.bytes && span.length == range.to - range.from)
            return span.bytes;
        if (span.bytes)
            memcpy(buffer + (at - range.from), span.bytes, span.length);
        else
            memset(buffer + (at - range.from), 0, span.length);
        at += span.length;
    }
    return buffer;
}

typedef struct {
    Extents before, after;
    uint64_t compared; /* everything below is done */
    GArray *ranges;
} Diff;

static void compare_extent(void *context, uint64_t offset, const void *before, const void *after)
{
    Diff *diff = context;
    const Span old = before ? *(const Span *)before : (Span){0};
    const Span new = after ? *(const Span *)after : (Span){0};
    const uint64_t end = offset + MAX(old.length, new.length);
    if (old.bytes == new.bytes)
        offset += MIN(old.length, new.length);
    for (uint64_t at = MAX(offset, diff->compared); at < end; at = diff->compared) {
        const Span a = extents_span(diff->before, (Range){at, end});
        const Span b = extents_span(diff->after, (Range){at, at + a.length});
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
    Diff diff = {before, after, 0, ARRAY_NEW(Range)};
    map_diff(before, after, compare_extent, &diff);
    return diff.ranges;
}

bool bytes_are_zero(const uint8_t *bytes, size_t length)
{
    return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}
