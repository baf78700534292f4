/* What makes an operation durable, for those who ask about one operation and not a whole plan. */
#pragma once

#include "crashgen/model/model.h"

/* Whether a program that makes `sync`, of the written file or of everything, has asked for all of
 * `write`. Every model grants that, unless an earlier sync of it failed. */
bool sync_covers(const Op *sync, const Op *write);

/* Of a failed sync: whether it was a sync or a syncfs, which then is its `mode`. */
static inline bool op_failed_to_sync_all(const Op *op)
{
    return op->mode == OP_SYNC || op->mode == OP_SYNCFS;
}

/* Whether the data is among what the failed sync should have covered. */
bool failed_sync_meets(const Effects *effects, const Op *failed, EffectId data);

/* Syncs that a program could make after an operation, as bits. */
typedef enum {
    SYNC_FILE = 1 << 0,      /* fsync of its inode */
    SYNC_FILE_DATA = 1 << 1, /* fdatasync of it */
    SYNC_RANGE = 1 << 2,     /* msync of what it wrote */
    SYNC_DIRECTORY = 1 << 3, /* of the directory of its name; for a rename, of the new name */
    SYNC_OLD_DIRECTORY = 1 << 4,
    SYNC_OTHER_FILE = 1 << 5, /* fsync of the inode that had the new name */
} Syncs;

/* Whether these together make the effect durable. The model's own rules answer. */
bool syncs_suffice(const Model *model, const Effect *effect, const Op *op, Syncs syncs);
