/* The search of one trace within a campaign: the states of its plan are chosen, checked and stored.
 */
#pragma once

#include <stdatomic.h>

#include "crashgen/campaign/context.h"
#include "crashgen/campaign/workers.h"

/* Kept small until the search is over. */
typedef struct {
    OutcomeNumber outcome;
    const CacheEntry *entry;
    uint64_t order; /* of its choice */
    uint64_t size;  /* of a failure */
    Seq cut;
    Hash digest, key;
    char *recipe;
    GBytes *patch; /* of an observed state */
} CheckedState;

/* It comes identified, and stays the same state as long as the CheckedState lives. */
State *checked_state_build(const CheckedState *checked, const Effects *effects, Cursor *cursor);

typedef enum { RESUMED_NOT, RESUMED_AHEAD, RESUMED_MET /* the search has come by it */ } Resumed;

typedef struct {
    Campaign *campaign;
    Evaluator *evaluator;
    OutcomeNumber parent; /* for a recovery: the state that it ran on */
    const Plan *baseline; /* if set, only states that this plan rules out are of interest */
    uint64_t budget, seed;
    int64_t deadline;
    bool goes_deeper;

    /* What came of it: CheckedStates, the smallest first. Passing ones only if it goes deeper. */
    GArray *failing, *passing;

    /* Private. */
    SourceRequest request;
    Workers *workers;
    uint64_t offers, variants; /* taken up so far; the second differ from others only in times */
    bool takes_all_variants, was_losing_times;
    bool has_gaps; /* a state was taken up and not checked */
    int64_t started;
    atomic_bool has_failure;
    GHashTable *resumed; /* by digest: the Resumed of each state that the campaign had before */
    uint64_t room;       /* for others than those, in the budget */
    GArray *to_repeat;   /* indexes into `failing` */
} Exploration;

/* `final` is the verdict on the final state, if that is known. */
void exploration_run(Exploration *exploration, const Verdict *final);
/* Takes up what the sink holds already. Returns the failing States that have no finding yet. */
GPtrArray *exploration_resume(Exploration *exploration);
/* The part of that which chooses the searches, and says what they covered. */
Completeness exploration_cover(Exploration *exploration);
/* Waits for the states under way. True if all that were taken up have been checked. */
bool exploration_settle(Exploration *exploration);

static inline bool exploration_wants(const Exploration *exploration, Seq cut, const GArray *losses)
{
    return plan_has_cut(exploration->evaluator->plan, cut) &&
           (!exploration->baseline || plan_rules_out(exploration->baseline, cut, losses));
}

/* And not of a recovery. */
static inline bool exploration_is_of_workload(const Exploration *exploration)
{
    return !exploration->parent && !exploration->evaluator->plan->trace->killed_after;
}

/* Whether it is for this shard to check. */
bool exploration_owns(const Exploration *self, const State *state);
/* Shrinks the failures and sorts them into findings. */
void exploration_group_failures(Exploration *exploration);
void exploration_clear(Exploration *exploration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exploration, exploration_clear)
