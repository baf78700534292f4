/* The options of the commands that run campaigns, and the running and summing up of those. */
#pragma once

#include "cli/cli.h"
#include "workloads/target/targets.h"

typedef struct {
    char *check, *model, *states, *time, *seed, *jobs, *timeout, *sector, *dir;
    char *losses, *cuts, *depth, *shard, *mkfs_options, *mount_options;
    char *native; /* only `test` has it */
    gboolean check_wal, no_reuse, share_network, confirm, garbage, resume;

    Study study; /* from campaign_flags_resolve */
} CampaignFlags;

/* Also --db and --format. */
void campaign_flags_add(CampaignFlags *flags, Invocation *invocation);
/* For the commands whose checker is the user's choice. */
void campaign_flags_add_checker(CampaignFlags *flags, Invocation *invocation);
void campaign_flags_add_kernel(CampaignFlags *flags, Invocation *invocation);
void campaign_flags_clear(CampaignFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CampaignFlags, campaign_flags_clear)

bool campaign_flags_resolve(CampaignFlags *flags, const Target *target, GError **error);

/* Those of the study's campaigns, as an SQL list. */
char *campaign_ids(const CampaignFlags *flags);
/* Lists the findings for a person, and gives the exit status. */
Status campaigns_conclude(const CampaignFlags *flags, const Invocation *invocation,
                          Results *results, GError **error);

/* The campaigns on a trace of the user's own, then the summary. */
Status check_trace(CampaignFlags *flags, const Invocation *invocation, Results *results,
                   const Trace *trace, GError **error);
