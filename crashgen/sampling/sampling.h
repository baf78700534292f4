/* Chooses the crash states of a trace: where bugs live first, then at random, then all the rest.
 * The same plan, budget and seed give the same states. */
#pragma once

#include "crashgen/search/search.h"

/* True if every state that the model allows was offered. */
bool search_run(Search *search);

/* Only the first stages of that: at most `quota` of the states that are likeliest to fail. */
void search_likeliest(Search *search, uint64_t quota);
/* A few states that lose the name of a file which another thread has just synced. */
void search_likeliest_races(Search *search);
