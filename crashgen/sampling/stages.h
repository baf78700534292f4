/* The stages of a sample. Private to this folder. */
#pragma once

#include "crashgen/sampling/traits.h"
#include "crashgen/search/offers.h"

/* A state to try. It is worked out only when its turn comes. */
typedef struct {
    Seq cut;
    uint32_t index;   /* the stage's own */
    uint32_t attempt; /* likewise */
    Seq kept;         /* it loses nothing up to here */
    bool is_single;   /* and of its own accord only the next operation */
} Candidate;

typedef struct {
    /* False when there are no more. */
    bool (*next)(void *stage, Candidate *candidate);
    /* The loss set is begun at the candidate's cut. NULL if nothing comes of it. */
    GArray *(*realize)(void *stage, const Candidate *candidate);
    bool ends_when_repetitive; /* once most of a batch was seen before */
} Stage;

/* Offers candidates until `quota` of them were new. */
void search_stage(Search *search, const Stage *stage, void *context, uint64_t quota);

/* The sampling stages. Their order and their quotas are a table in sampling.c. */
typedef void StageRunner(Search *search, uint64_t quota);
StageRunner search_lapses, search_oddities, search_promises, search_races, search_few_races,
    search_latest_cuts, search_sync_points, search_randomly;

static inline uint32_t search_below(const Search *search, uint64_t bound)
{
    return (uint32_t)g_rand_int_range(search->random, 0, (gint32)MIN(bound, (uint64_t)INT32_MAX));
}

/* For a candidate that chooses among all that is pending: mostly it looks only so far back, since a
 * choice costs as much as there is to choose from. */
Seq search_horizon(const Search *search, Seq cut);

/* Loses a part of one pending operation, chosen at random. */
void search_tear(Search *search, Seq seq);

/* Hands out items so that every group has its turn before any has a second: a rare pattern of
 * operations is tried early, however long the trace. */
typedef struct FairQueue FairQueue;

FairQueue *fair_queue_new(GRand *random);
void fair_queue_free(FairQueue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FairQueue, fair_queue_free)
void fair_queue_add(FairQueue *queue, uint32_t group, uint32_t item);
/* False if it is empty. */
bool fair_queue_take(FairQueue *queue, uint32_t *item);
