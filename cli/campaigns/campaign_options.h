/* The options of the commands that run campaigns, and the running and summing up of those. */
#pragma once

#include "cli/campaigns/matrix.h"
#include "cli/cli.h"
#include "crashgen/campaign/campaign.h"

typedef struct {
    char *check, *model, *states, *time, *seed, *jobs, *timeout, *sector, *dir;
    char *depth, *shard, *mkfs_options, *mount_options;
    gboolean check_wal, no_reuse;

    /* From campaign_flags_resolve. */
    CampaignOptions options; /* but for the model and the labels */
    GPtrArray *models;
    GString *ids; /* of the campaigns so far, as an SQL list */
    uint64_t failed;
} CampaignFlags;

/* Also --db and --format. */
void campaign_flags_add(CampaignFlags *flags, Invocation *invocation);
/* For the commands whose checker is the user's choice. */
void campaign_flags_add_checker(CampaignFlags *flags, Invocation *invocation);
void campaign_flags_add_kernel(CampaignFlags *flags, Invocation *invocation);
void campaign_flags_clear(CampaignFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CampaignFlags, campaign_flags_clear)

/* `checker` is the type of a command's own checker, or NULL for the user's. */
bool campaign_flags_resolve(CampaignFlags *flags, const char *checker, const char *default_models,
                            GError **error);

/* NULL if there is no such type. */
CheckerFactory *checker_factory(const char *type, GError **error);

/* One campaign for each model. `matrix` may be NULL. */
bool run_campaigns(CampaignFlags *flags, Results *results, const char *workload, const char *policy,
                   const GPtrArray *traces, Matrix *matrix, GError **error);
/* Lists the findings for a person, and gives the exit status. */
Status campaigns_conclude(const CampaignFlags *flags, const Invocation *invocation,
                          Results *results, GError **error);

/* The campaigns on a trace of the user's own, then the summary. */
Status check_trace(CampaignFlags *flags, const Invocation *invocation, Results *results,
                   const Trace *trace, GError **error);
