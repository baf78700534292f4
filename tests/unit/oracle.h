/* The posix and strict models by brute force, straight from their rules in docs/models.md. It
 * shares nothing with the generator: every subset is tried, and the survivors are replayed from the
 * start. */
#pragma once

#include "tests/support/scenario.h"

typedef struct {
    bool is_strict, has_garbage;
    bool loses_times; /* of modification; without it the states have no meaningful ones */
    uint32_t sector;
    char *(*describe)(const Tree *state);
} OracleOptions;

/* The set of the descriptions of the allowed states. NULL if the trace has too many subsets. */
GHashTable *oracle_states(const Trace *trace, OracleOptions options);
