/* A model says when each effect is durable, and what more must persist in order. */
#pragma once

#include "crashgen/model/effects.h"

/* What comes after a sync_file_range has seen some data to the disk's cache. */
typedef struct {
    Seq commit;                  /* from when on something that needs the journal is durable */
    Seq any_directory, any_file; /* the next sync of one */
} AfterWriteback;

#define NO_WRITEBACK ((AfterWriteback){SEQ_NEVER, SEQ_NEVER, SEQ_NEVER})

/* For one effect: the next syncs in its volume that could cover it, each SEQ_NEVER if there is
 * none. */
typedef struct {
    const Effect *effect;
    const Op *op;
    Seq fsync, any_sync; /* of its inode; the second counts fdatasync too */
    Seq range_sync;      /* an O_DSYNC write or an msync that it matters to */
    Seq any_range_sync;  /* one of its inode, wherever in the file */
    Seq directory;       /* of the directory of its name; for a rename, of the new name */
    Seq old_directory;   /* of the directory of the name that it had */
    Seq other_fsync, other_any_sync; /* of the inode that had the new name */
    Seq any_directory;               /* of any directory at all */
    Seq inside;                      /* for mkdir: of anything that is made in it, at any depth */
    AfterWriteback written;
} NextSyncs;

/* An effect's place in a filesystem that commits its metadata in order. */
typedef enum __attribute__((packed)) {
    ORDER_FREE = 0,
    ORDER_AFTER_JOURNAL = 1,  /* it needs every earlier effect that is in the journal */
    ORDER_IN_JOURNAL = 1 | 2, /* and it is one of those, and is whole or absent */
    ORDER_HOLDS_PREVIOUS = 4, /* the part before it cannot persist without it */
    ORDER_NEEDS_PREVIOUS = 8, /* it cannot persist whole without the part before it */
} Order;

typedef struct {
    const char *name;
    /* sync and syncfs, and what an effect needs, are seen to elsewhere. */
    Seq (*durable_at)(const NextSyncs *next);
    Order (*order)(const Effect *effect, const Op *op); /* NULL if there is no journal */
    /* A sync writes a log of its own instead of committing the journal. So it makes nothing
     * earlier durable, and what the log has touched can overtake the journal. */
    bool has_sync_log;
    /* Data that a sync_file_range has waited for is in the journal from then on. */
    bool commits_written_data;
    bool is_filesystem; /* its name is that of a real one */
} Model;

/* Ended by a model with no name. */
extern const Model all_models[];
/* It is for one program, and so not among those. */
extern const Model postgres_model;

/* Ignores letter case. */
const Model *model_named(const char *name, GError **error);
