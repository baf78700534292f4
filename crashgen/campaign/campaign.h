/* A campaign: one workload under one model. It searches the crash states of the workload's traces,
 * has them checked, stores the outcomes, and groups the failures into findings. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/search/search.h"
#include "results/store/results.h"

typedef struct {
    const char *workload, *policy; /* labels; the second may be NULL */
    const Model *model;
    CheckerSpec checker;
    CheckerFactory *make_checker;
    uint64_t states; /* or STATES_ALL */
    uint64_t seed;
    GTimeSpan time; /* 0 for no limit */
    uint32_t jobs, sector, depth;
    uint32_t shard, shards;                   /* from 1 */
    const char *dropped_syncs;                /* as for effects_drop_syncs */
    const char *mkfs_options, *mount_options; /* for the kernel models */
} CampaignOptions;

/* `traces` share the budget. An interrupt ends it early, as no error. What it found stays in the
 * results, unless it turned out to prove nothing. The row borrows the options' texts. */
bool campaign_run(Results *results, const CampaignOptions *options, const GPtrArray *traces,
                  CampaignRow *row, GError **error);
