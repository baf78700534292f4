/* A failure counts only once it has happened again, alone. If it does not, every verdict so far is
 * in doubt, passes too. So the campaign starts again with more caution or, with none left to take,
 * ends in an error. */
#pragma once

#include "crashgen/campaign/exploration.h"

/* No other run of the checker may be under way. */
bool failure_repeats(const Exploration *exploration, const State *state);

/* A run may have left something outside the directory that fails all later ones, alone too. So the
 * final state of the workload's trace must still pass. */
void final_state_repeats(const Exploration *exploration);

/* True if it is a new one. So many that they cannot be told apart make the campaign start again. */
bool campaign_meet_symptom(Campaign *campaign, const char *symptom);
