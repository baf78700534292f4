/* Counts through every sequence of choices. The code that chooses is run again for each sequence,
 * so what there is to choose may depend on the choices before. */
#pragma once

#include "crashgen/model/loss_set.h"

typedef struct {
    GArray *choices;
    guint depth; /* how many have been made in this run */
} Odometer;

Odometer odometer_new(void);
void odometer_clear(Odometer *odometer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Odometer, odometer_clear)

/* From 0, and below `count`. */
uint64_t odometer_choose(Odometer *odometer, uint64_t count);
/* Keeps the effect, loses it or stops it short, if its fate is open. The set is left settled. */
void odometer_decide(Odometer *odometer, LossSet *set, EffectId id);
/* Ends a run. False after the last, and it then starts afresh. */
bool odometer_advance(Odometer *odometer);
