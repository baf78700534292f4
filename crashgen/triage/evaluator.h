/* Builds, identifies and checks single states of one plan, and remembers the verdicts. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/model/loss_set.h"
#include "trace/tree/digest.h"

/* What is known of a digest. */
typedef struct {
    bool is_counted; /* it was taken up as an outcome */
    bool has_verdict;
    Verdict verdict;  /* with the output only if it failed */
    uint32_t outcome; /* its number in the campaign, once it is stored */
} CacheEntry;

typedef struct {
    const Plan *plan;
    Checker *checker;
    GHashTable
        *known; /* digest to CacheEntry; may be shared with other judges, one after another */
    Cursor cursor;
    Digester *digester;
    uint64_t runs; /* of the checker */
} Evaluator;

GHashTable *verdict_cache_new(void);

Evaluator evaluator_new(const Plan *plan, Checker *checker, GHashTable *known);
void evaluator_clear(Evaluator *evaluator);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evaluator, evaluator_clear)

/* Sets its digest. */
void evaluator_identify(Evaluator *evaluator, State *state);
/* With its digest. Takes over `losses`. */
State *evaluator_build(Evaluator *evaluator, Seq cut, GArray *losses);
/* Never NULL. */
CacheEntry *evaluator_entry(Evaluator *evaluator, Hash digest);
void cache_entry_set(CacheEntry *entry, const Verdict *verdict);
/* Runs the checker unless the verdict is known. NULL on an error. */
CacheEntry *evaluator_check(Evaluator *evaluator, const State *state, GError **error);

/* Checks the final state with nothing lost. If that fails no other verdict means anything, so it is
 * an error. `verdict` may be NULL. */
bool evaluator_check_final(Evaluator *evaluator, Verdict *verdict, GError **error);
