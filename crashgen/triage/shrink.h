/* Makes a failure smaller while it goes on failing in the same way. */
#pragma once

#include "crashgen/triage/evaluator.h"

typedef struct {
    Evaluator *evaluator;
    LossSet *set;
    const char *kind;
    State *smallest;
    GError *error; /* once set, nothing more is tried */
} Shrinker;

/* True if it fails without the loss of these operations, too. */
bool shrink_by_restoring(Shrinker *shrinker, const Seq *ops, guint count);

/* Until no lost operation can be restored, at an early cut. */
void shrink_losses(Shrinker *shrinker);

/* If the failure is also there just before its first loss, with the same promises, the program is
 * not atomic there and losses are beside the point: goes to that state. With nothing lost, goes
 * back to the first of the failing cuts. */
void shrink_to_prefix(Shrinker *shrinker);

/* The Seqs of the lost operations that are not lost merely because an earlier one is. */
GArray *losses_roots(LossSet *set, const State *state);
