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
    Seq kept, last, cut; /* only the operations after the first and up to the second are open */
    GArray *pending;     /* of EffectId */
    Fate *fates;         /* by effect; FATE_KEPT unless pending, or on times */
    GHashTable *stops;
    GArray *decided_times; /* of EffectId. Times are never pending, and are kept while open. */
    bool is_stale;         /* a Loss was */
    bool has_new_losses, has_new_keeps; /* since it was settled */
} LossSet;

LossSet *loss_set_new(const Plan *plan);
void loss_set_free(LossSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LossSet, loss_set_free)

/* Opens the fate of all that is pending at the cut. */
void loss_set_begin(LossSet *set, Seq cut);
/* The same, but all up to operation `kept` is kept, and costs nothing. */
void loss_set_begin_after(LossSet *set, Seq kept, Seq cut);
/* And so is all after operation `last`. None of that may need what the set is to lose. */
void loss_set_begin_between(LossSet *set, Seq kept, Seq last, Seq cut);
/* The same for a set that is to lose only parts of this operation, and what those drag along. */
void loss_set_begin_at(LossSet *set, Seq seq, Seq cut);

/* These leave alone an effect that is not open. Between a keep and a loss, settle. */
void loss_set_keep(LossSet *set, EffectId id);
void loss_set_lose(LossSet *set, Loss loss);
void loss_set_keep_op(LossSet *set, Seq seq);
void loss_set_lose_op(LossSet *set, Seq seq);

/* Draws the consequences: what a kept effect needs is kept, what needs a lost one is lost. */
void loss_set_settle(LossSet *set);

/* Settles, and returns the Losses if what is still open is kept, or is lost. */
GArray *loss_set_keep_rest(LossSet *set);
GArray *loss_set_lose_rest(LossSet *set);

/* Settles, and returns for each file the EffectId of the earliest times that it can lose if what is
 * still open is kept. */
GArray *loss_set_losable_times(LossSet *set);

/* The losses that come with these at the cut. What is durable by then is not lost. */
GArray *loss_set_complete(LossSet *set, Seq cut, const GArray *losses);
