/* Groups failures into findings.
 *
 * A finding is a symptom and a cause. The cause is the marks of what a shrunk state lost or, with
 * nothing lost, of the operation that opened the window. A failure with that symptom that lost all
 * of a known pattern joins its finding, though each mixture with other losses is tried once without
 * the known ones. Any other failure is shrunk. A finding's example is its most harmful state, and
 * of those the smallest. */
#pragma once

#include "crashgen/triage/evaluator.h"
#include "crashgen/triage/marks.h"

typedef struct {
    Hash cause; /* it covers the symptom */
    const char *kind, *symptom;
    const Verdict *first_verdict; /* in the cache */

    /* Of its example. */
    char *summary;
    Harm harm;
    uint64_t rank; /* lower is better */
} Finding;

typedef struct Findings Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);

/* Whether the symptom of one has turned out to have noise in it. */
bool findings_are_outdated(const Findings *findings);

/* The placing of the failures of one plan. */
typedef struct {
    Findings *findings;
    Evaluator *evaluator;
    const Plan *baseline; /* under ablation: the plan with all its syncs; else NULL */
    bool workload_has_acks;
    /* Private. */
    LossSet *set;
    Mark *marks;
} Placer;

Placer placer_new(Findings *findings, Evaluator *evaluator, const Plan *baseline,
                  bool workload_has_acks);
void placer_clear(Placer *placer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Placer, placer_clear)

/* The finding of a known pattern that the failure has, if that takes no run of the checker to say.
 */
Finding *placer_recognize(Placer *placer, Seq cut, const GArray *losses, const char *symptom);

/* Finds the cause of a failure whose verdict is known. If that yields a finding's best example so
 * far, that is put in *example. NULL on an error.
 *
 * An observed state is its own example: its inferred losses are shrunk only to name the cause. */
Finding *placer_place(Placer *placer, const State *failure, State **example, GError **error);

/* Orders failures: by how many operations are lost, then by how long before the cut the first is.
 */
uint64_t failure_size(const GArray *lost_ops, Seq cut);
