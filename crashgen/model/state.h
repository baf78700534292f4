/* A crash state: a cut, less some effects. It is built by editing a fork of the tree at the cut,
 * so it costs what was lost and not what the directory holds. */
#pragma once

#include "crashgen/model/effects.h"

/* One after another, each later one in the recovery from the last. */
enum { MAX_CUTS = 4 };

typedef struct {
    EffectId effect;
    bool is_stale; /* data that never arrived shows as stale bytes; alike in all of a state's */
    uint64_t stopped_at; /* for a size that grew only in part; else 0 */
} Loss;

typedef struct {
    const Trace *trace;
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

/* Trace order, in which the times of an operation come after its other parts. */
int losses_compare(const void *first, const void *second, void *effects);
bool losses_have_times(const Effects *effects, const GArray *losses);
/* False, and nothing is changed, if no written data is among them or the medium has no garbage. */
bool losses_make_stale(const Effects *effects, GArray *losses);

/* What a medium with garbage holds at the start of `range` of any file. */
Span stale_bytes(Range range);

static inline bool losses_are_stale(const GArray *losses)
{
    return losses->len && g_array_index(losses, Loss, 0).is_stale;
}

/* The Seqs of the operations that are lost, whole or in part. */
GArray *losses_ops(const Effects *effects, const GArray *losses);
