/* A campaign under way: what it knows, and what it has spent. Private to this folder. */
#pragma once

#include "crashgen/campaign/campaign.h"
#include "crashgen/campaign/progress.h"
#include "crashgen/triage/findings.h"

enum { CAMPAIGN_TICK = 100 * 1000 };

/* What a campaign gives up when its checker's verdicts do not repeat. */
typedef struct {
    uint32_t jobs;
    bool never_reuses, never_hurries;
    SymptomDetail detail;
    const char *noise; /* interned; as symptom_reader_noise has it */
    unsigned restarts_for_noise;
} Caution;

typedef struct {
    Sink *sink;
    const CampaignOptions *options;
    Caution caution;
    CampaignTotals totals;
    GHashTable *cache;    /* of verdicts */
    GHashTable *digests;  /* of the states that count against the budget */
    GHashTable *outcomes; /* by digest and symptom: the OutcomeNumber */
    /* The digests of earlier outcomes that cannot be built again, and are to be checked if they
     * come by: one lacks a finding, or passed in a recovery and may yet lead to another. */
    GHashTable *unsettled;
    GHashTable *symptoms; /* the set of them */
    GHashTable *repeated; /* those that a state has had again, alone */

    Findings *findings;
    GPtrArray *recoveries; /* their traces, which the sink needs until the last save */
    uint64_t spent;        /* of the budget */
    bool workload_has_acks;
    Completeness complete_to; /* the least of its explorations so far */
    bool proves_nothing;
    bool starts_again; /* its verdicts are in doubt; `caution` is then that of the next attempt */
    Progress progress;
    int64_t next_tick, next_save;
    GError *error; /* the first; once it is set, everything winds down */
} Campaign;

Campaign campaign_open(const CampaignOptions *options, Caution caution, Sink *sink);
/* Saves for the last time, or discards, and frees. */
bool campaign_close(Campaign *campaign, GError **error);

/* Takes over the error, which may be NULL. One that an interrupt caused is dropped. */
void campaign_fail(Campaign *campaign, GError *error);
/* Nothing more is to be stored. */
bool campaign_is_void(const Campaign *campaign);
/* Nothing more is to be checked. */
bool campaign_is_over(const Campaign *campaign);

/* Of a campaign that is resumed: takes the states that cannot be built again out of its budget.
 * True if it was exhaustive, and none of them lacks a finding. */
bool campaign_count_earlier(Campaign *campaign);

static inline uint64_t budget_less(uint64_t budget, uint64_t spent)
{
    return budget == STATES_ALL ? STATES_ALL : budget - MIN(budget, spent);
}

/* Takes note that some states with more losses than this go unchecked. */
static inline void campaign_limit(Campaign *campaign, Completeness complete_to)
{
    campaign->complete_to = MIN(campaign->complete_to, complete_to);
}

/* To be called often: shows the progress and saves, when those are due. */
void campaign_tick(Campaign *campaign, Evaluator *evaluator);
void campaign_save(Campaign *campaign, SaveUrgency urgency);

/* States that differ only in their times are one outcome for each symptom that they have. */
bool campaign_has_outcome(const Campaign *campaign, const State *state, const char *symptom);
/* The outcome is known by this symptom too, from now on. */
void campaign_number_outcome(Campaign *campaign, Hash digest, const char *symptom,
                             OutcomeNumber number);
/* Adds the state as an outcome, or gives the outcome that it is a smaller recipe. */
OutcomeNumber campaign_enter(Campaign *campaign, const Effects *effects, const State *state,
                             const Verdict *verdict, OutcomeNumber parent);
