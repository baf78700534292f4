/* What is stored of a campaign that is to go on. Private to the store. */
#pragma once

#include "results/store/results.h"

typedef struct {
    int64_t id; /* 0 if there is none */
    char *run;
    CampaignTotals totals;
    GArray *outcomes;      /* of EarlierOutcome */
    GStringChunk *recipes; /* of those */
    StoredOutcome *origin; /* set by resumption_recall */
} Resumption;

/* Of the latest campaign of that lineage. `outcome_ids` gets those of its outcomes, ascending. */
bool resumption_load(Results *results, const char *lineage, Resumption *earlier,
                     GArray *outcome_ids, GError **error);
/* For a built-in workload, which has been recorded anew: puts the campaign's own trace and checker
 * in their place. They stay the Resumption's. */
bool resumption_recall(Results *results, Resumption *earlier, CampaignOptions *options,
                       GPtrArray *traces, GError **error);
void resumption_clear(Resumption *earlier);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resumption, resumption_clear)

/* Within a transaction: deletes the campaign's outcomes after this one, and their findings. */
void resumption_undo(Results *results, int64_t campaign, int64_t last_earlier_id);
