/* How much a failure matters: what it costs, and where it can happen. */
#pragma once

#include "crashgen/triage/evaluator.h"

/* Both take a state whose verdict is known, and may run the checker on others near it. */

/* HARM_UNKNOWN on an error. */
Harm harm_of_failure(Evaluator *evaluator, const State *state, bool workload_has_acks,
                     GError **error);

/* The filesystems whose models allow the state, or one that loses more and has its symptom. Names
 * between commas; empty if there is none, and NULL on an error. */
char *filesystems_allowing(Evaluator *evaluator, const State *state, GError **error);
