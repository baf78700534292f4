/* Groups failures by cause.
 *
 * A cause is a kind of failure and what a shrunk state lost: from which call sites or else which
 * kinds of operation, on which names once their numbers are folded. With nothing lost, it is the
 * operation that opened the window. A failure that lost all that a known cause names joins it,
 * though each mixture with other losses is tried once without the known ones. Any other failure is
 * shrunk. */
#pragma once

#include "crashgen/triage/evaluator.h"

typedef struct {
    Hash cause;
    const char *kind;
    char *summary;
    uint64_t size; /* of its smallest outcome */
} Finding;

typedef struct Findings Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);

/* Finds the cause of a failure. If that yields a finding's smallest state so far, that is put in
 * *smallest. NULL on an error. */
Finding *findings_place(Findings *findings, Evaluator *evaluator, LossSet *set, Seq cut,
                        GArray *losses, const char *kind, State **smallest, GError **error);

/* The same for a state that a kernel made, by its inferred losses. Those are shrunk only to
 * name the cause: the kernel might not make the smaller state. */
Finding *findings_place_real(Findings *findings, Evaluator *evaluator, LossSet *set, Seq cut,
                             GArray *losses, const char *kind, State **smallest);

/* Orders failures: by how many operations are lost, then by how long before the cut the first is.
 */
uint64_t failure_size(const GArray *lost_ops, Seq cut);
