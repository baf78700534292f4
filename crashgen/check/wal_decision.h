/* Decides whether any state of a plan breaks a rule of --check-wal, without going through them. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/check/wal_promises.h"

/* As Checker.decide. `rules` is the checker that holds `promises`. */
bool wal_decide(Checker *rules, const WalPromises *promises, Search *search);
