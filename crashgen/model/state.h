/* A crash state: a cut, less some effects. It is built by editing a fork of the tree at the cut,
 * so it costs what was lost and not what the directory holds. */
#pragma once

#include "crashgen/model/effects.h"

/* One after another, each later one in the recovery from the last. */
enum { MAX_CUTS = 4 };

typedef struct {
    EffectId effect;
    uint64_t stopped_at; /* for a size that grew only in part; else 0 */
} Loss;

typedef struct {
    Seq cut;
    GArray *losses; /* in trace order */
    GBytes *patch;  /* of a state that a kernel made: what turns `intact` into `tree`. Its losses
                     * are then only inferred. */
    Tree tree;
    Tree intact; /* at the cut, with nothing lost */
                 /* Set by the evaluator. */
    Hash digest;
    Hash key; /* of all that its checker can see: the digest, and perhaps the times */
} State;

/* Takes over `losses`. */
State *state_new(const Effects *effects, Cursor *cursor, Seq cut, GArray *losses);
/* Makes the tree `intact` with the patch, whatever the losses say. */
bool state_patch(State *state, GBytes *patch, GError **error);
/* One that can be changed on its own. */
State *state_fork(const State *state);
void state_free(State *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_free)

/* The first operation that is lost; with nothing lost, that of the cut. */
Seq state_first_lost(const Effects *effects, const State *state);

/* The Seqs of the operations that are lost, whole or in part. */
GArray *losses_ops(const Effects *effects, const GArray *losses);
