/* Makes a failure smaller while it keeps its symptom and the promises that it breaks.
 *
 * A checker may fail in the same words for a lost commit and for a half-written file. So the
 * symptom alone does not keep a failure from sliding to a milder one: the cut also stays behind the
 * acks that give it its meaning. */
#pragma once

#include "crashgen/triage/evaluator.h"

typedef enum {
    KEEP_NO_ACK,    /* the symptom itself says which promise is broken */
    KEEP_FIRST_ACK, /* after the first loss */
    KEEP_ALL_ACKS,
} AcksToKeep;

typedef struct {
    Evaluator *evaluator;
    LossSet *set;
    const char *symptom;
    AcksToKeep acks;
    State *smallest;
    GError *error; /* once set, nothing more is tried */
} Shrinker;

/* True if it fails without the loss of these operations, too. */
bool shrink_by_restoring(Shrinker *shrinker, const Seq *ops, guint count);

/* Until no lost operation can be restored, at an early cut. */
void shrink_losses(Shrinker *shrinker);

/* If the failure is also there just before its first loss, with the same promises, the program is
 * not atomic there and losses are beside the point: goes to that state. With nothing lost, goes
 * back to the first of the failing cuts that has the same acks, and returns the first of them all:
 * the operation that opened the window. */
Seq shrink_to_prefix(Shrinker *shrinker);

/* The Seqs of the lost operations that are not lost merely because an earlier one is. */
GArray *losses_roots(LossSet *set, const State *state);

/* The last ack up to the cut, or 0. */
Seq last_ack(const Trace *trace, Seq cut);
/* The earliest cut that keeps an ack after the first loss; without one, that of the loss itself. */
Seq earliest_telling_cut(const Effects *effects, const State *state);
