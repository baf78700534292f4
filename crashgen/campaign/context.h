/* The books of one campaign: what it knows, what it has spent, and its row in the results. */
#pragma once

#include "crashgen/campaign/campaign.h"
#include "crashgen/campaign/progress.h"
#include "crashgen/triage/findings.h"

enum { LEDGER_TICK = 100 * 1000 };

typedef struct {
    Results *results;
    const CampaignOptions *options;
    CampaignRow row;
    GHashTable *known;
    Findings *findings;
    GPtrArray *recoveries; /* their traces, which the results need until the last save */
    uint64_t spent;        /* of the budget */
    bool has_gaps, proves_nothing;
    Progress progress;
    int64_t next_tick, next_save;
    GError *error; /* the first; once it is set, everything winds down */
} Ledger;

Ledger ledger_open(Results *results, const CampaignOptions *options);
/* Saves for the last time, and frees. */
bool ledger_close(Ledger *ledger, CampaignRow *row, GError **error);

/* Takes over the error, which may be NULL. One that an interrupt caused is dropped. */
void ledger_fail(Ledger *ledger, GError *error);
bool ledger_is_over(const Ledger *ledger);

/* To be called often: shows the progress and saves, when those are due. */
void ledger_tick(Ledger *ledger, Judge *judge);
void ledger_save(Ledger *ledger);

/* Adds the state as an outcome, or gives the outcome that it is a smaller recipe. `parent` is the
 * state on which the recovery that is cut here ran, or NULL. */
void ledger_enter(Ledger *ledger, const Effects *effects, const State *state, Knowledge *knowledge,
                  const char *output, const Knowledge *parent);
