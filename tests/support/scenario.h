/* Workloads written as text, in the form of tests/litmus, and crash states as lines of text. */
#pragma once

#include "crashgen/search/search.h"

/* The trace that recording it would give. Aborts on a step that cannot be done. */
Trace *scenario_trace(const char *text);

/* A valid scenario with this many steps after its setup, over a handful of names. */
char *scenario_random(uint32_t seed, unsigned steps);
/* The same, dense in syncs of every kind, failed ones too, and in changes of mode and owner. Its
 * writes are a sector or two long, for sectors of 512 or 4096 bytes. */
char *scenario_random_syncs(uint32_t seed, unsigned steps, uint32_t sector);
/* The same over two volumes, with holes, extended attributes, files without a name and
 * sync_file_range. */
char *scenario_random_features(uint32_t seed, unsigned steps);

/* The same in a pg_wal directory, with three segment names and their status files. */
char *scenario_random_wal(uint32_t seed, unsigned steps);

/* The acks and the tree as one line. */
char *tree_dump(const Tree *tree);

/* The set of the dumps of every state that the model allows. */
GHashTable *allowed_states(const Trace *trace, const char *model);
GHashTable *state_set_new(void);
/* A member of `some` that `all` lacks, or NULL. */
const char *state_missing_from(GHashTable *some, GHashTable *all);
