/* A campaign: one workload under one model. It searches the crash states of the workload's traces,
 * has them checked, stores the outcomes, and groups the failures into findings. */
#pragma once

#include "crashgen/campaign/sink.h"
#include "crashgen/check/checker.h"
#include "crashgen/search/source.h"

typedef struct {
    const char *workload, *policy; /* labels; the second may be NULL */
    Source source;
    SourceOptions source_options;
    CheckerSpec checker;
    uint64_t states; /* or STATES_ALL */
    bool has_default_states;
    bool resumes;       /* the latest campaign of its lineage, if there is one */
    bool limits_losses; /* to `losses` */
    uint32_t losses;
    Seq first_cut, last_cut; /* 0 for the last is the end of the trace */
    uint64_t seed;
    GTimeSpan time; /* 0 for no limit */
    uint32_t jobs, sector, depth;
    bool has_garbage;
    uint32_t shard, shards;    /* from 1 */
    bool confirms;             /* each finding, on the kernel */
    Hash variant;              /* of the options that a built-in workload was recorded with */
    const char *dropped_syncs; /* as for effects_drop_syncs */
} CampaignOptions;

/* Equal for campaigns that give a state the same verdict, however they choose their states. All
 * recordings of a built-in workload count as one. */
Hash campaign_lineage(const CampaignOptions *options, const GPtrArray *traces);
/* Equal for the shards of one campaign. */
Hash campaign_identity(const CampaignOptions *options, const GPtrArray *traces);

/* `traces` share the budget. An interrupt ends it early, as no error. What it found stays in the
 * sink, unless it turned out to prove nothing. */
bool campaign_run(const CampaignOptions *options, const GPtrArray *traces, Sink *sink,
                  CampaignTotals *totals, GError **error);
