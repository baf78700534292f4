/* Asks a real kernel about one failure. */
#pragma once

#include "crashgen/kernel/search.h"
#include "crashgen/triage/evaluator.h"

typedef struct {
    KernelSearch tried;
    unsigned states;
    State *failing; /* NULL if no real state failed; its losses are inferred */
    Verdict verdict;
} Confirmation;

/* Looks for a real crash state, at the cuts near that of `failure`, that the checker fails. */
bool confirm_on_kernel(Evaluator *evaluator, const State *failure, const VolumeOptions *volume,
                       Confirmation *confirmation, GError **error);
void confirmation_clear(Confirmation *confirmation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Confirmation, confirmation_clear)
