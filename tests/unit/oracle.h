/* The posix and strict models by brute force, straight from their rules in docs/models.md. It
 * shares nothing with the generator: every subset is tried, and the survivors are replayed from the
 * start. */
#pragma once

#include "tests/support/scenario.h"

/* NULL if the trace has too many subsets. */
GHashTable *oracle_states(const Trace *trace, bool is_strict);
