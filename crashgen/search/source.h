/* Where a campaign's crash states come from: what --model names. */
#pragma once

#include "crashgen/search/search.h"

typedef struct {
    const char *mkfs_options, *mount_options; /* for a real filesystem; each may be NULL */
} SourceOptions;

typedef struct {
    Search search; /* the plan, the budget, the seed, and who takes states given as losses */
    /* Takes a state that was observed, which has a patch, and counts it against the budget. */
    Offer (*offer_observed)(void *context, State *state);
    SourceOptions options;
    uint32_t shard;
} SourceRequest;

typedef struct Source Source;

struct Source {
    const char *name;
    const Model *model;     /* the rules that make its states or, if it observes, explain them */
    const char *filesystem; /* the real one that it stands for, or NULL */
    /* Its states are seen on a real system. So they cannot be listed, shrunk or built to order. */
    bool observes;
    bool crashes_disk; /* its trace is of the disk under `filesystem`, so every state is real */
    bool (*is_available)(const Source *source, GError **error); /* may be NULL */
    /* Offers states until it is told to stop. True if it has offered all that there are. */
    bool (*run)(const Source *source, SourceRequest *request, GError **error);
    const void *context; /* for `run` */
};

/* Where the findings of its campaigns are confirmed. */
static inline const char *source_confirming_filesystem(const Source *source)
{
    return source->filesystem ?: "ext4";
}
