/* A symptom is how a state fails: the kind, the checker's exit status, and the lines of its output
 * that a pass does not have, with what varies from state to state folded away. As text it is one
 * line, such as "exit 1: * is lost", and equal texts mean equal symptoms. */
#pragma once

#include "crashgen/check/checker.h"

/* How much of the output counts. A campaign takes less of one that varies even after folding. */
typedef enum { DETAIL_ALL_LINES, DETAIL_LAST_LINE, DETAIL_NONE } SymptomDetail;

typedef struct SymptomReader SymptomReader;

/* `noise` is that of an earlier reader, or NULL. */
SymptomReader *symptom_reader_new(const Trace *trace, SymptomDetail detail, const char *noise);
void symptom_reader_free(SymptomReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymptomReader, symptom_reader_free)

/* Lines like these tell nothing about a failure. To be called before the reader is asked anything.
 */
void symptom_reader_add_pass(SymptomReader *reader, const char *output);

/* Noise is lines that come and go between runs on one state, as a server's threads print them. It
 * is no part of any symptom from then on. */
void symptom_reader_learn_noise(SymptomReader *reader, const Verdict *with, const Verdict *without);
/* All of it, a folded line to a line. */
const char *symptom_reader_noise(const SymptomReader *reader);

/* Interned, so symptoms compare as pointers. NULL if the verdict is a pass. */
const char *symptom_of(SymptomReader *reader, const Verdict *verdict);
/* The detail that a symptom was read with. It may be NULL. */
SymptomDetail symptom_detail(const char *symptom);

/* Up to `limit` of the lines that best tell this output from a pass, as they were printed. */
GPtrArray *symptom_telling_lines(SymptomReader *reader, const char *output, guint limit);
