/* A stored outcome's state, built again. */
#pragma once

#include "crashgen/model/plan.h"
#include "crashgen/model/state.h"
#include "results/store/results.h"

typedef struct Reconstruction {
    struct Reconstruction *parent; /* if this is a cut in a recovery: the state that it ran on */
    StoredOutcome *outcome;
    Source source;
    Effects *effects;
    Plan *plan;
    Plan *baseline; /* under ablation: the plan with all its syncs; else NULL */
    Cursor cursor;
    State *state;
} Reconstruction;

Reconstruction *reconstruction_load(Results *results, int64_t id, GError **error);
void reconstruction_free(Reconstruction *rebuilt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reconstruction, reconstruction_free)

/* As a plain directory, which must be new or empty. The acks, if any, go in a file there. */
bool reconstruction_write_out(const Reconstruction *rebuilt, const char *path, GError **error);

/* The first cut, which is in the workload's own trace. */
static inline const Reconstruction *reconstruction_first(const Reconstruction *rebuilt)
{
    while (rebuilt->parent)
        rebuilt = rebuilt->parent;
    return rebuilt;
}
