/* Which findings of a build its baseline lacks, and the reverse.
 *
 * Two findings are the same if they have one symptom, and their examples lose an operation of one
 * kind on paths that differ only in numbers. Each campaign is a sample, so before a finding counts
 * as new or as mended, a second campaign on the other side loses just such operations. */
#pragma once

#include "results/store/results.h"

typedef struct {
    CampaignOptions options;
    const GPtrArray *traces;
    int64_t campaign;
    int64_t second_look; /* set by the comparison; 0 if there was none */
} Side;

typedef struct {
    unsigned added, mended;
} Difference;

/* Marks the build's findings as new or not, and adds to `difference`. */
bool compare_with_baseline(Results *results, Side *baseline, Side *build, Difference *difference,
                           GError **error);
