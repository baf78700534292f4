/* A file's content: pointers to bytes that lie in a mapped trace. What is not covered is zero. */
#pragma once

#include <glib.h>

#include "trace/tree/map.h"

typedef Map Extents;

/* From `from` up to, but without, `to`. */
typedef struct {
    uint64_t from, to;
} Range;

/* A stretch with one source. `bytes` is NULL for zeros. */
typedef struct {
    const uint8_t *bytes;
    uint64_t length;
} Span;

static inline Range range_overlap(Range a, Range b)
{
    return (Range){MAX(a.from, b.from), MIN(a.to, b.to)};
}

static inline bool range_is_empty(Range range)
{
    return range.from >= range.to;
}

void extents_release(Extents extents);

/* `bytes` must outlive every copy of the extents. NULL puts zeros. */
void extents_put(Extents *extents, Range range, const uint8_t *bytes);

/* The stretch that begins at range.from, cut off at range.to. */
Span extents_span(Extents extents, Range range);

/* The bytes of `range`: in place if they lie together, else gathered into `buffer`. */
const uint8_t *extents_view(Extents extents, Range range, uint8_t *buffer);

/* The sorted Ranges whose source differs, at a cost that follows the difference. */
GArray *extents_diff(Extents before, Extents after);

bool bytes_are_zero(const uint8_t *bytes, size_t length);
