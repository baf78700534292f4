/* Decides whether any state of a plan breaks a rule of --check-wal, without going through them. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/check/wal_promises.h"

/* As Checker.decide. `rules` is the checker that holds `promises`. No state may fail before
 * search->first_cut. */
bool wal_decide(Checker *rules, const WalPromises *promises, Search *search);

const WalPromises *wal_rules_promises(const Checker *rules);

/* Shows the search a state that a decision has come by. */
void wal_offer(Search *search, const State *state);
