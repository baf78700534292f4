/* Asks a real kernel about one failure. */
#pragma once

#include "crashgen/kernel/search.h"
#include "crashgen/triage/evaluator.h"

typedef struct {
    KernelSearch tried;
    unsigned states, checked;
    State *failing; /* NULL if it is not confirmed */
    Verdict verdict;
} Confirmation;

/* Looks for a real crash state with the same failure: one that has its acks, is damaged at a path
 * where it is, and has its symptom. The checker runs on no other state, so this takes seconds. */
bool confirm_on_kernel(Evaluator *evaluator, const State *failure, const char *symptom,
                       const VolumeOptions *volume, Confirmation *confirmation, GError **error);
void confirmation_clear(Confirmation *confirmation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Confirmation, confirmation_clear)
