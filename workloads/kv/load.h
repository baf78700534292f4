/* The load of `cockroach workload run kv`: a thread for each client. */
#pragma once

#include "workloads/kv/histogram.h"
#include "workloads/kv/target.h"

typedef struct {
    double seconds; /* since the ramp ended; during the ramp, since it began */
    bool is_ramping;
    uint64_t errors;
    double recent_ops_per_s, ops_per_s;
    Latencies recent;
} KvProgress;

typedef struct {
    uint64_t read_percent, min_block_bytes, max_block_bytes, concurrency;
    uint64_t write_seq; /* so many keys count as written already */
    bool is_sequential;
    int64_t seed;
    GTimeSpan ramp;
    /* For these, 0 means none. */
    double max_rate;
    uint64_t max_ops;
    GTimeSpan duration, trace_threshold;
    bool (*each_second)(const KvProgress *progress); /* may be NULL; false ends the load */
} KvLoadOptions;

/* The ramp is in none of these but `write_seq`. */
typedef struct {
    double seconds, ops_per_s;
    uint64_t errors, write_seq;
    Latencies all, reads, writes;
} KvFigures;

/* Runs until a limit is reached, a signal comes, or the target has an error that ends it. */
bool kv_load_run(const KvLoadOptions *options, KvTarget *target, KvFigures *figures,
                 GError **error);
