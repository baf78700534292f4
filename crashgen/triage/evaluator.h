/* Builds, identifies and checks single states of one plan, and remembers the verdicts. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/model/loss_set.h"
#include "trace/tree/digest.h"

/* What is known of a digest. */
typedef struct {
    bool is_counted; /* it was taken up as an outcome */
    bool has_verdict, is_stored;
    Verdict verdict; /* with the output only if it failed */
    int64_t outcome; /* its id in the results, once it is stored */
} Knowledge;

typedef struct {
    const Plan *plan;
    Checker *checker;
    GHashTable *known; /* digest to Knowledge; may be shared with other judges, one after another */
    Cursor cursor;
    Digester *digester;
    uint64_t runs; /* of the checker */
} Judge;

GHashTable *knowledge_table_new(void);

Judge judge_new(const Plan *plan, Checker *checker, GHashTable *known);
void judge_clear(Judge *judge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judge, judge_clear)

/* Sets its digest. */
void judge_identify(Judge *judge, State *state);
/* With its digest. Takes over `losses`. */
State *judge_build(Judge *judge, Seq cut, GArray *losses);
/* Never NULL. */
Knowledge *judge_recall(Judge *judge, Hash digest);
void knowledge_learn(Knowledge *knowledge, const Verdict *verdict);
/* Runs the checker unless the verdict is known. NULL on an error. */
Knowledge *judge_state(Judge *judge, const State *state, GError **error);

/* Checks the final state with nothing lost. If that fails no other verdict means anything, so it is
 * an error. `verdict` may be NULL. */
bool judge_final_state(Judge *judge, Verdict *verdict, GError **error);
