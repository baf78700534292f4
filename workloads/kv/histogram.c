#include "workloads/kv/histogram.h"

#include <stdatomic.h>

/* As in a floating-point number: an exponent, then the leading bits. */
static unsigned bucket_of(uint64_t value)
{
    const unsigned shift = g_bit_storage(value >> HISTOGRAM_PRECISION_BITS) - 1;
    return (shift << HISTOGRAM_PRECISION_BITS) + (unsigned)(value >> shift);
}

static uint64_t highest_in(unsigned bucket)
{
    const unsigned shift = MAX(bucket >> HISTOGRAM_PRECISION_BITS, 1) - 1;
    return ((uint64_t)(bucket - (shift << HISTOGRAM_PRECISION_BITS) + 1) << shift) - 1;
}

void histogram_record(Histogram *histogram, GTimeSpan latency)
{
    for (GTimeSpan seen = histogram->max;
         seen < latency && !atomic_compare_exchange_weak(&histogram->max, &seen, latency);) {
    }
    histogram->sum += latency;
    histogram->counts[bucket_of((uint64_t)latency)]++;
}

static double percentile(const uint64_t *counts, const Latencies *all, uint64_t percent)
{
    unsigned bucket = 0;
    for (uint64_t seen = counts[0]; seen * 100 < all->count * percent;)
        seen += counts[++bucket];
    return MIN((double)highest_in(bucket) / G_TIME_SPAN_MILLISECOND, all->max_ms);
}

Latencies histogram_take(Histogram *histogram)
{
    uint64_t counts[HISTOGRAM_BUCKETS];
    Latencies all = {0};
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        all.count += counts[i] = atomic_exchange(&histogram->counts[i], 0);
    all.max_ms = (double)atomic_exchange(&histogram->max, 0) / G_TIME_SPAN_MILLISECOND;
    all.avg_ms = (double)atomic_exchange(&histogram->sum, 0) / G_TIME_SPAN_MILLISECOND /
                 (double)MAX(all.count, 1);
    all.p50_ms = percentile(counts, &all, 50);
    all.p95_ms = percentile(counts, &all, 95);
    all.p99_ms = percentile(counts, &all, 99);
    return all;
}
