/* A campaign: one workload under one model. It searches the crash states of the workload's traces,
 * has them checked, stores the outcomes, and groups the failures into findings. */
#pragma once

#include "crashgen/checker.h"
#include "crashgen/search.h"
#include "results/results.h"

typedef struct {
    const char *workload, *policy; /* labels; the second may be NULL */
    const Model *model;
    CheckerSpec checker;
    CheckerFactory *make_checker;
    uint64_t states; /* or STATES_ALL */
    uint64_t seed;
    GTimeSpan time; /* 0 for no limit */
    uint32_t jobs, sector;
} CampaignOptions;

typedef struct Campaign Campaign;

/* `options` must outlive the campaign. */
Campaign *campaign_new(Results *results, const CampaignOptions *options);
/* What a campaign found stays in the results, unless it turned out to prove nothing. */
void campaign_free(Campaign *campaign);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Campaign, campaign_free)

/* Spends the share of the budget that is due with `traces_left` to go, this one included.
 * `path` is where the trace can be found again, or NULL. An interrupt ends it early, as no error.
 */
bool campaign_search(Campaign *campaign, const Trace *trace, const char *path, uint32_t traces_left,
                     GError **error);

const CampaignRow *campaign_row(const Campaign *campaign);
