/* Which models allow a state. */
#pragma once

#include "crashgen/model/loss_set.h"
#include "trace/tree/digest.h"

typedef enum {
    ALLOWS_NOT,
    ALLOWS_WITH_MORE, /* these losses can happen, but only together with others */
    ALLOWS_STATE,
} Allowance;

Allowance model_allows(const Model *model, const Effects *effects, Cursor *cursor,
                       Digester *digester, const State *state);
