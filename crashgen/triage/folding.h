/* Takes out of a line of a checker's output what varies from state to state: numbers, times, paths,
 * and the names and words that come from the trace. */
#pragma once

#include "trace/format/trace.h"

typedef struct Vocabulary Vocabulary;

Vocabulary *vocabulary_new(const Trace *trace);
void vocabulary_free(Vocabulary *vocabulary);

/* Each run of such things becomes one '*'. NULL if no word is left. */
char *fold_line(const Vocabulary *vocabulary, const char *line);
