/* A stored outcome's state, built again. */
#pragma once

#include "crashgen/model/plan.h"
#include "crashgen/model/state.h"
#include "results/store/results.h"

typedef struct Replica {
    struct Replica *parent; /* if this is a cut in a recovery: the state that it ran on */
    StoredOutcome *outcome;
    Effects *effects;
    Plan *plan;
    Cursor cursor;
    State *state;
} Replica;

Replica *replica_load(Results *results, int64_t id, GError **error);
void replica_free(Replica *replica);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replica, replica_free)

/* As a plain directory, which must be new or empty. The acks, if any, go in a file there. */
bool replica_write_out(const Replica *replica, const char *path, GError **error);

/* The first cut, which is in the workload's own trace. */
static inline const Replica *replica_first(const Replica *replica)
{
    while (replica->parent)
        replica = replica->parent;
    return replica;
}
