/* One exploration of a campaign: the states of one plan are chosen, checked and stored. */
#pragma once

#include "crashgen/campaign/context.h"

/* A checked state, kept small until the search is over. */
typedef struct {
    CacheEntry *entry;
    uint64_t order; /* of its choice */
    uint64_t size;  /* of a failure */
    Seq cut;
    char *recipe;
} CheckedState;

typedef struct {
    Campaign *campaign;
    Evaluator *evaluator;
    const CacheEntry *parent; /* for a recovery: the state that it ran on */
    const Plan *baseline;     /* if set, only states that this plan rules out are of interest */
    uint64_t budget, seed;
    int64_t deadline;
    bool goes_deeper;

    /* What came of it: Notes, the passing ones only if it goes deeper. */
    GArray *failing, *passing;

    /* Private. */
    SourceRequest request;
    GThreadPool *workers;
    GAsyncQueue *finished;
    guint in_flight;
} Exploration;

/* `final` is the verdict on the final state, if that is known. */
void exploration_run(Exploration *exploration, const Verdict *final);
/* Shrinks the failures and sorts them into findings. */
void exploration_group_failures(Exploration *exploration);
void exploration_clear(Exploration *exploration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exploration, exploration_clear)
