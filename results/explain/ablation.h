/* Which of a trace's syncs the checker depends on. */
#pragma once

#include "results/store/results.h"

/* The syncs of one call site or, where none was noted, of one path with its numbers folded. */
typedef struct {
    char *path;
    const char *stack; /* may be NULL */
    GString *seqs;
    uint64_t count;

    CampaignRow campaign;
    int64_t finding; /* that shows it to be needed, or 0 */
} SyncGroup;

/* In the order of their first sync. */
GArray *sync_groups_of(const Trace *trace);

/* What comes of taking out, all at once, the groups that are not needed. */
typedef struct {
    guint count;     /* of those groups; with fewer than two there is nothing to try */
    SyncGroup group; /* its `campaign` and `finding` */
} SpareSyncs;

/* For each group, runs a campaign on the states that only the lack of its syncs allows. It lowers
 * options->jobs if checkers disturb each other. */
bool ablation_run(GArray *groups, Results *results, CampaignOptions *options, const Trace *trace,
                  SpareSyncs *spare, GError **error);
