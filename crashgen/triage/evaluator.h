/* Builds, identifies and checks single states of one plan, and remembers the verdicts. */
#pragma once

#include "crashgen/model/loss_set.h"
#include "crashgen/triage/symptom.h"
#include "trace/tree/digest.h"

/* What is known of a state's key. */
typedef struct {
    bool is_taken; /* a search has taken it up */
    bool has_verdict;
    bool is_repeated; /* it has had that verdict again, alone */
    Verdict verdict;  /* with the output only if it failed */
} CacheEntry;

typedef struct {
    const Plan *plan;
    Checker *checker;
    /* These may be shared with other evaluators, one after another. */
    GHashTable *cache;
    SymptomReader *symptoms;

    Seq first_cut;    /* no failure is shrunk to one before it */
    int64_t deadline; /* nor after this monotonic time */

    Cursor cursor;
    Digester *digester;
    Tree timed; /* the latest tree whose times were hashed */
    Hash times;
    uint64_t runs; /* of the checker */
} Evaluator;

GHashTable *verdict_cache_new(void);

Evaluator evaluator_new(const Plan *plan, Checker *checker, GHashTable *cache,
                        SymptomReader *symptoms);
void evaluator_clear(Evaluator *evaluator);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evaluator, evaluator_clear)

static inline bool evaluator_is_out_of_time(const Evaluator *evaluator)
{
    return g_get_monotonic_time() > evaluator->deadline;
}

/* Sets its digest and its key. */
void evaluator_identify(Evaluator *evaluator, State *state);
/* Identified. Takes over `losses`. */
State *evaluator_build(Evaluator *evaluator, Seq cut, GArray *losses);
/* Never NULL. */
CacheEntry *evaluator_entry(Evaluator *evaluator, const State *state);
/* Takes note of a run of the checker that was made elsewhere, and sets the verdict's symptom. */
CacheEntry *evaluator_learn(Evaluator *evaluator, const State *state, Verdict *verdict);
/* Runs the checker unless the verdict is known. NULL on an error. */
const Verdict *evaluator_check(Evaluator *evaluator, const State *state, GError **error);
/* Runs the checker whatever is known, and remembers nothing. */
bool evaluator_check_afresh(Evaluator *evaluator, const State *state, Verdict *verdict,
                            GError **error);

/* The same, but a failure with another symptom gets two more tries: it may have had new noise.
 * `symptom` may be NULL. */
bool evaluator_check_for(Evaluator *evaluator, const State *state, const char *symptom,
                         Verdict *verdict, GError **error);

/* Checks the final state with nothing lost, which must come first. If that fails no other verdict
 * means anything, so it is an error, unless --fail can have caused it. Its output shows the symptom
 * reader what a pass looks like. */
bool evaluator_check_final(Evaluator *evaluator, Verdict *verdict, GError **error);

typedef enum {
    REPEAT_SAME,
    REPEAT_OTHER,   /* runs alone agree with each other, but not with the known verdict */
    REPEAT_NOISY,   /* they fail alike, but their output never settles */
    REPEAT_ERRATIC, /* they do not even end alike */
    REPEAT_ERROR,
} Repeat;

/* Checks a state again whose verdict is known. No other run may be under way. Unless the answer is
 * REPEAT_SAME or REPEAT_ERROR, `other` gets a verdict that differs from the known one.
 * It may learn of noise, which changes the symptoms in the cache. */
Repeat evaluator_repeat(Evaluator *evaluator, const State *state, Verdict *other, GError **error);
