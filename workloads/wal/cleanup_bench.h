/* Times the cleanup of a checkpoint on a real filesystem, for several contenders in turn. */
#pragma once

#include "util/scratch.h"
#include "util/table.h"

typedef struct Contender Contender;

struct Contender {
    const char *name;
    /* Gets `files` segments ready, untimed, and times their cleanup. */
    bool (*clean_up)(Contender *contender, uint64_t files, double *milliseconds, GError **error);
    void (*free)(Contender *contender);
};

/* A policy of the built-in WAL. */
Contender *policy_contender_new(const char *policy, const Scratch *scratch, uint64_t segment_size,
                                GError **error);

/* A PostgreSQL build. `index` tells its directory from the others'. */
Contender *build_contender_new(const char *bindir, const Scratch *scratch, guint index,
                               uint64_t segment_size, char **settings, GError **error);

enum { MAX_BENCH_FILES = 100 * 1000 };

typedef struct {
    const char *heading;   /* of the contenders' column */
    GPtrArray *contenders; /* ratios are to the first */
    GArray *file_counts;   /* of uint64_t */
    uint64_t warm_ups, runs;
    const char *filesystem;
} CleanupBench;

bool cleanup_bench_run(const CleanupBench *bench, Format format, GError **error);

/* Such as "ext4". *caveat is why batching will show no gain there, or NULL. */
char *filesystem_describe(const Scratch *scratch, const char **caveat);
