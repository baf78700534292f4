/* The choice of what to lose at one cut. Whatever is chosen, what comes out obeys the model. */
#pragma once

#include "crashgen/model/plan.h"
#include "crashgen/model/state.h"

typedef enum __attribute__((packed)) {
    FATE_KEPT,
    FATE_OPEN,
    FATE_LOST,
    FATE_STOPPED, /* a size that grew in part: it needs what the whole does, but is not the whole */
} Fate;

typedef struct {
    const Plan *plan;
    Seq cut;
    GArray *pending; /* of EffectId */
    Fate *fates;     /* by effect; FATE_KEPT unless pending */
    GHashTable *stops;
    bool has_new_losses, has_new_keeps; /* since it was settled */
} Draft;

Draft *draft_new(const Plan *plan);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* Opens the fate of all that is pending at the cut. */
void draft_begin(Draft *draft, Seq cut);

/* These leave alone an effect that is not open. Between a keep and a loss, settle. */
void draft_keep(Draft *draft, EffectId id);
void draft_lose(Draft *draft, Loss loss);
void draft_keep_op(Draft *draft, Seq seq);
void draft_lose_op(Draft *draft, Seq seq);

/* Draws the consequences: what a kept effect needs is kept, what needs a lost one is lost. */
void draft_settle(Draft *draft);

/* Settles, and returns the Losses if what is still open is kept, or is lost. */
GArray *draft_keep_rest(Draft *draft);
GArray *draft_lose_rest(Draft *draft);

/* The losses that come with these at the cut. What is durable by then is not lost. */
GArray *draft_complete(Draft *draft, Seq cut, const GArray *losses);
