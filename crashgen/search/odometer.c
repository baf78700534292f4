#include "crashgen/search/odometer.h"

#include "util/array.h"

typedef struct {
    uint64_t value, count;
} Choice;

Odometer odometer_new(void)
{
    return (Odometer){.choices = ARRAY_NEW(Choice)};
}

void odometer_clear(Odometer *odometer)
{
    g_array_unref(odometer->choices);
}

uint64_t odometer_choose(Odometer *odometer, uint64_t count)
{
    g_assert(count > 0);
    if (odometer->depth == odometer->choices->len)
        ARRAY_PUSH(odometer->choices, Choice, .count = count);
    return g_array_index(odometer->choices, Choice, odometer->depth++).value;
}

void odometer_decide(Odometer *odometer, LossSet *set, EffectId id)
{
    enum { KEEP, LOSE, FIRST_STOP };
    if (set->fates[id] != FATE_OPEN)
        return;
    const Effects *effects = set->plan->effects;
    const uint64_t value = odometer_choose(odometer, FIRST_STOP + plan_stop_count(set->plan, id));
    if (value == KEEP)
        loss_set_keep(set, id);
    else
        loss_set_lose(set, (Loss){.effect = id,
                                  .stopped_at = value == LOSE
                                                    ? 0
                                                    : effect_stop(effects, effect_at(effects, id),
                                                                  value - FIRST_STOP)});
    loss_set_settle(set);
}

bool odometer_advance(Odometer *odometer)
{
    GArray *choices = odometer->choices;
    odometer->depth = 0;
    while (choices->len && ++ARRAY_LAST(choices, Choice).value == ARRAY_LAST(choices, Choice).count)
        g_array_set_size(choices, choices->len - 1);
    return choices->len;
}
