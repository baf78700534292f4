/* The states that show a missing sync or flush of the WAL, whatever the seed. There are three for
 * each sync that makes something durable, both cut just before it:
 *
 * - nothing that is pending has reached the disk, which shows what an ack or a checkpoint relies on
 *   without having synced it;
 * - all has, but for what this sync is about to make durable, which shows what has overtaken that;
 * - the same, but the pages that it overwrites are torn, not lost.
 *
 * The end of the trace counts as such a sync of each file and directory that is never synced. */
#pragma once

#include "crashgen/search/search.h"

/* Takes three quarters of the budget at most. */
void sweep_syncs(Search *search);

/* For states that are chosen outside the search. Takes over `losses`, and counts a new state
 * against the budget. False once the search is to stop. */
bool offer_chosen(Search *search, Seq cut, GArray *losses);
