/* The part of a trace that matters to one crash state. */
#pragma once

#include "results/explain/reconstruction.h"

/* The Seqs of a screenful of operations, in order, however long the trace is. */
GArray *excerpt_choose(const Replica *replica);

/* From which operation on all of this one is durable: SEQ_NEVER, or 0 if it changes nothing. */
Seq excerpt_durable_at(const Replica *replica, Seq seq);
