/* Chooses the crash states of a trace: where bugs live first, then at random, then all the rest.
 * The same plan, budget and seed give the same states. */
#pragma once

#include "crashgen/model/loss_set.h"

#define STATES_ALL UINT64_MAX

typedef enum { OFFER_NEW, OFFER_SEEN, OFFER_STOP } Offer;

typedef struct {
    const Plan *plan;
    uint64_t budget; /* of new states; it falls as they are found */
    uint64_t seed;
    Seq first_cut, last_cut; /* 0 for the last is the end of the trace */
    /* Is shown each candidate, and takes over `losses`. Once the budget is spent it must answer
     * OFFER_STOP to a new state: that is how the search learns that it was not exhaustive. */
    Offer (*offer)(void *context, Seq cut, GArray *losses);
    /* Whether the checker expects more after this operation than before, acks aside. */
    bool (*changes_promises)(void *context, Seq seq); /* may be NULL */
    void *context;
    /* A sample also offers some of its states again, later and on top of the budget, with lost
     * times: the answer to those is OFFER_SEEN. search_every_cut offers all such states. */
    bool loses_times;

    /* Private to the search. */
    LossSet *set;
    GRand *random;
    uint64_t heavy_losses, new_offers;
    GArray *postponed;
    bool is_stopped, tells_times_apart;
} Search;

/* True if every state that the model allows was offered. */
bool search_run(Search *search);

/* Offers every state at every cut, also where only its times set it apart from one at the cut
 * before. True if it came to the end. */
bool search_every_cut(Search *search);

/* About how many states there are at the busiest cut, as a power of two. */
unsigned search_size_bits(const Plan *plan);
