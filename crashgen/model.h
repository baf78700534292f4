/* A model says when each effect is durable, and what more must persist in order. */
#pragma once

#include "crashgen/effects.h"

/* For one effect: the next syncs that could cover it, each SEQ_NEVER if there is none. */
typedef struct {
    const Effect *effect;
    const Op *op;
    Seq fsync, any_sync; /* of its inode; the second counts fdatasync too */
    Seq range_sync;      /* an O_DSYNC write or an msync that it matters to */
    Seq directory;       /* of the directory of its name; for a rename, of the new name */
    Seq old_directory;   /* of the directory of the name that it had */
    Seq other_fsync;     /* of the other inode in an exchange */
} NextSyncs;

typedef struct {
    const char *name;
    /* sync and syncfs, and what an effect needs, are seen to elsewhere. */
    Seq (*durable_at)(const NextSyncs *next);
    bool rename_needs_file_sync;
} Model;

/* Narrowest first, and ended by a model with no name. */
extern const Model all_models[];

/* Ignores letter case. */
const Model *model_named(const char *name, GError **error);
