/* The rebuilding of one inode of a crash state. Private to the states. */
#pragma once

#include "crashgen/model/state.h"

/* The losses of one inode, in trace order, but for its names and times. */
typedef struct {
    const Effects *effects;
    Ino ino;
    const Loss *losses;
    size_t count;
    EffectList history;
    const Inode *start; /* NULL if it was made later */
} Damage;

/* For a walk back through the history: the loss of `id`, if it is one. */
static inline const Loss *damage_step_back(const Damage *damage, size_t *left, EffectId id)
{
    return *left && damage->losses[*left - 1].effect == id ? &damage->losses[--*left] : NULL;
}

static inline Range bytes_replaced(const Effect *effect)
{
    if (effect->part == PART_TRUNCATE)
        return (Range){effect->range.to, MAX_FILE_SIZE};
    return effect->part == PART_DATA || effect->part == PART_HOLE ? effect->range : (Range){0, 0};
}

/* These come after the content and the size, in this order. */
void damage_show_stale_bytes(const Damage *damage, Inode *inode);
void damage_rebuild_allocation(const Damage *damage, const Inode *intact, Inode *inode);
