/* Decides every crash state of every schedule of a bounded search, for one policy. */
#pragma once

#include "crashgen/model/model.h"
#include "workloads/simulator/bounded_search.h"

typedef struct {
    BoundedSearch search; /* but for its visitor */
    const GPtrArray *models;
    Medium medium;

    /* What came of it. */
    GPtrArray *witnesses; /* for each model that fails, the first trace that does; some share one */
    Trace *plain;         /* that of the first schedule, which has no preemption */
} Proof;

/* An interrupt ends it early, as an error. It also ends once every model has failed, and is then
 * finished. */
bool proof_run(Proof *proof, GError **error);
void proof_clear(Proof *proof);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Proof, proof_clear)
