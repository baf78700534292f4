/* A model applied to a trace: for every effect, the operation from which on it is durable. */
#pragma once

#include "crashgen/model.h"

typedef struct {
    const Trace *trace;
    const Effects *effects;
    const Model *model;
    Seq *durable_at;
    Seq *latest_in_block; /* so that a search for pending effects can skip */
} Plan;

Plan *plan_new(const Effects *effects, const Model *model);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Fills `pending` with the EffectIds that are issued but not durable at the cut, in order. */
void plan_pending(const Plan *plan, Seq cut, GArray *pending);
