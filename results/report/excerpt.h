/* The part of a trace that matters to one crash state. */
#pragma once

#include "results/explain/reconstruction.h"

/* The Seqs of a screenful of operations, in order, however long the trace is. */
GArray *excerpt_choose(const Reconstruction *rebuilt);
