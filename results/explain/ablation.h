/* Which of a trace's syncs the checker depends on. */
#pragma once

#include "crashgen/campaign/campaign.h"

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

/* Runs a campaign on the states that only the lack of the group's syncs allows. */
bool sync_group_try(SyncGroup *group, Results *results, CampaignOptions options, const Trace *trace,
                    GError **error);
