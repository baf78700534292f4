/* A model applied to a trace: for every effect, the operation from which on it is durable. */
#pragma once

#include "crashgen/model/model.h"
#include "crashgen/model/state.h"

typedef struct {
    const Trace *trace;
    const Effects *effects;
    const Model *model;
    Seq *durable_at;
    Seq *latest_in_group; /* so that a search for pending effects can skip */
    Order *order;         /* NULL if the model has no journal */
    Seq *logged_at;       /* with a sync log: from when on the effect can overtake the journal */
    Seq *written_at;      /* from when on data is in the journal, by writeback; may be NULL */
} Plan;

Plan *plan_new(const Effects *effects, const Model *model);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Fills `pending` with the EffectIds that are issued but not durable at the cut, in order. */
void plan_pending(const Plan *plan, Seq cut, GArray *pending);
/* The same for the operations after `kept` and up to `last` alone. */
void plan_pending_between(const Plan *plan, Seq kept, Seq last, Seq cut, GArray *pending);

/* From which operation on all of this one is durable: SEQ_NEVER, or 0 if it changes nothing. */
Seq plan_op_durable_at(const Plan *plan, Seq seq);

/* Amid stores there is one only where a loss could part them as well. */
static inline bool plan_has_cut(const Plan *plan, Seq cut)
{
    return !trace_is_amid_stores(plan->trace, cut) || plan_op_durable_at(plan, cut + 1) > cut + 1;
}

/* Whether one of the Losses is of something that is durable at the cut. */
bool plan_rules_out(const Plan *plan, Seq cut, const GArray *losses);

static inline Order plan_order(const Plan *plan, EffectId id)
{
    return plan->order ? plan->order[id] : ORDER_FREE;
}

/* At how many places a growing size can stop. */
static inline uint64_t plan_stop_count(const Plan *plan, EffectId id)
{
    return (plan_order(plan, id) & ORDER_IN_JOURNAL) == ORDER_IN_JOURNAL
               ? 0
               : effect_stop_count(plan->effects, effect_at(plan->effects, id));
}
