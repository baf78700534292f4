/* A campaign under way: what it knows, and what it has spent. */
#pragma once

#include "crashgen/campaign/campaign.h"
#include "crashgen/campaign/progress.h"
#include "crashgen/triage/findings.h"

enum { CAMPAIGN_TICK = 100 * 1000 };

typedef struct {
    Sink *sink;
    const CampaignOptions *options;
    CampaignTotals totals;
    GHashTable *known;
    Findings *findings;
    GPtrArray *recoveries; /* their traces, which the results need until the last save */
    uint64_t spent;        /* of the budget */
    bool has_gaps, proves_nothing;
    Progress progress;
    int64_t next_tick, next_save;
    GError *error; /* the first; once it is set, everything winds down */
} Campaign;

Campaign campaign_open(const CampaignOptions *options, Sink *sink);
/* Saves for the last time, and frees. */
bool campaign_close(Campaign *campaign, CampaignTotals *totals, GError **error);

/* Takes over the error, which may be NULL. One that an interrupt caused is dropped. */
void campaign_fail(Campaign *campaign, GError *error);
bool campaign_is_over(const Campaign *campaign);

/* To be called often: shows the progress and saves, when those are due. */
void campaign_tick(Campaign *campaign, Evaluator *evaluator);
void campaign_save(Campaign *campaign, SaveUrgency urgency);

/* Adds the state as an outcome, or gives the outcome that it is a smaller recipe. `parent` is the
 * state on which the recovery that is cut here ran, or NULL. */
void campaign_enter(Campaign *campaign, const Effects *effects, const State *state,
                    CacheEntry *entry, const char *output, const CacheEntry *parent);
