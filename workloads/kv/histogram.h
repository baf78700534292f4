/* Latencies in buckets less than 1% wide. Any number of threads may record at once. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    HISTOGRAM_PRECISION_BITS = 7,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_PRECISION_BITS) << HISTOGRAM_PRECISION_BITS
};

typedef struct {
    _Atomic uint64_t counts[HISTOGRAM_BUCKETS];
    _Atomic GTimeSpan sum, max;
} Histogram;

typedef struct {
    uint64_t count;
    double avg_ms, p50_ms, p95_ms, p99_ms, max_ms;
} Latencies;

void histogram_record(Histogram *histogram, GTimeSpan latency);
/* Empties it as it reads, so that what is recorded meanwhile counts the next time. */
Latencies histogram_take(Histogram *histogram);
