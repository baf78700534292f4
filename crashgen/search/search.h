/* A search of the crash states of a trace, and the ways to go through them in full. */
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
    bool tells_times_apart; /* so a state is offered though only its times are new */
    /* search_losses stops after about as much work as building this many states. 0 for never. */
    uint64_t most_effort;

    /* Private to the search. */
    LossSet *set;
    GRand *random;
    const uint32_t *traits; /* by Seq, in a sample */
    uint64_t heavy_losses, new_offers, effort;
    GArray *postponed;
    bool is_stopped;
} Search;

/* An operation that can tear in more ways is torn only in some. */
enum { MOST_TEARS = 1 << 16 };

typedef struct {
    bool is_finished;
    bool has_states; /* if not, there are none with more losses either */
    Seq too_large;   /* the first operation with more than MOST_TEARS, or 0 */
} LossesCovered;

/* Offers the states in which `count` operations are lost or torn, not counting what those drag
 * along. It may leave out those that are also states with fewer. */
LossesCovered search_losses(Search *search, uint32_t count);

/* Offers every state at every cut, also where only its times set it apart from one at the cut
 * before. True if it came to the end. */
bool search_every_cut(Search *search);

/* About how many states there are at the busiest cut, as a power of two. */
unsigned search_size_bits(const Plan *plan);
