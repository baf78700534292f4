/* What the ways to choose states share. */
#pragma once

#include "crashgen/search/search.h"

/* Takes over `losses`, and may begin the loss set anew. Counts new states against the budget. True
 * if it, or its variant with stale bytes, was new. */
bool search_offer(Search *search, Seq cut, GArray *losses);

/* The states with lost times that a sample takes in are offered in batches. */
typedef struct {
    Seq cut;
    GArray *losses;
} Postponed;

void search_offer_postponed(Search *search);

/* Going through this many pending effects costs about as much as building a state. */
enum { PENDING_PER_STATE = 256 };

/* Whether its states may be new though their files are as at the cut before. */
bool search_needs_whole_cut(const Search *search, Seq cut);
/* Whether the set has lost all of the operation at its cut, and so is a state of the cut before. */
bool search_repeats_last_cut(const Search *search);

/* True if it came to the end. */
bool search_exhaustively(Search *search);

/* Offers the last cut with nothing lost but times, in up to `quota` ways. */
void search_last_times(Search *search, uint64_t quota);
