/* Operations, split into the smallest parts that reach the disk or do not.
 *
 * What holds on every filesystem is here; when a part is durable is a model's business.
 *
 * - A write is one part for each sector, and one for the size if it grows. The writes to one sector
 *   persist in order. A growing size can stop at any sector boundary.
 * - A shrinking truncate is a write of zeros to the rest of its new last sector, and a size.
 * - A name operation needs the earlier ones on the names that it uses; removing a directory
 *   needs those on the names inside.
 * - A rename of a file between directories is two parts, the new name and then the old. Nothing
 *   is moved out of reach: the old name goes only with the directories that lead to the new.
 * - The times that an operation gives to a file are a part that stands aside. It is in no run or
 *   list of effects, and is lost only when it is asked for by name, which spares all who do not
 *   look at times. Its loss takes the file's later times along. */
#pragma once

#include "trace/format/trace.h"

/* Effects are numbered in trace order. */
typedef uint32_t EffectId;

typedef enum __attribute__((packed)) {
    PART_NAME,
    PART_OLD_NAME,
    PART_ATTRIBUTE,
    PART_DATA,     /* `range` lies in one sector */
    PART_HOLE,     /* `range`, whole sectors, becomes zeros */
    PART_GROW,     /* the size goes from range.from to at least range.to */
    PART_TRUNCATE, /* the size goes from range.from to exactly range.to */
    PART_FLOOR,    /* a sync of a range: the size is at least range.to */
    PART_TIMES,
} Part;

/* Packed, as there are millions. */
typedef struct __attribute__((packed, aligned(4))) {
    Range range;
    Seq seq;
    uint32_t first_need;
    Part part;
    uint8_t volume;        /* its index in the trace */
    uint8_t block_was : 2; /* the Allocation there before data that allocates */
    bool overwrites : 1;   /* data for a block that was on the disk at the file's last sync */
    bool is_fresh : 1;     /* data where the file never reached before */
    bool is_unchanged : 1; /* data equal to what was there */
    bool allocates : 1;    /* data for a sector that had no block */
    bool shares_page : 1;  /* fresh data in the same page as the part before */
    bool is_lone : 1;      /* growth by one page, and the file's only write between two syncs */
    bool is_inherited : 1; /* an ACL that its inode was made with */
} Effect;

typedef struct {
    int64_t atime, mtime, ctime;
} Times;

/* What the files lie on. */
typedef struct {
    uint32_t sector;
    bool has_garbage; /* its free blocks hold stale bytes */
} Medium;

typedef struct {
    const Trace *trace;
    uint32_t sector;
    bool has_garbage;
    Effect *all; /* and one more that closes the last one's needs */
    uint32_t count;
    GArray *needs;     /* of EffectId */
    Seq *last_needed;  /* by Seq: the last operation that needs it, at whatever remove, or itself */
    EffectId *through; /* by cut: how many effects it has */
    /* By inode, in trace order: its effects other than names. */
    EffectId *by_inode;
    uint32_t *inode_start;
    /* The effects on times come after a gap, by inode and then in trace order. */
    EffectId *first_times;   /* by inode, and one more, which is the number of all ids */
    EffectId *times_of_op;   /* by Seq; 0 for none */
    Times *times_before;     /* by id, from first_times[0] */
    GHashTable *allocations; /* by Seq of a truncate or a hole: the file's Intervals before it */
    bool *is_dropped;        /* by Seq: a sync that is to count as never made; may be NULL */
} Effects;

enum { MAX_EFFECTS = 100 * 1000 * 1000 };

Effects *effects_on_medium(const Trace *trace, Medium medium, GError **error);

static inline Effects *effects_new(const Trace *trace, uint32_t sector, GError **error)
{
    return effects_on_medium(trace, (Medium){.sector = sector}, error);
}

void effects_free(Effects *effects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Effects, effects_free)

/* For the plans that are made from now on. `seqs` is numbers between spaces, or NULL for none. */
void effects_drop_syncs(Effects *effects, const char *seqs);

static inline bool effects_drops(const Effects *effects, Seq seq)
{
    return effects->is_dropped && effects->is_dropped[seq];
}

static inline uint32_t effects_count(const Effects *effects)
{
    return effects->count;
}

/* For arrays by effect that take in those on times. */
static inline uint32_t effects_id_count(const Effects *effects)
{
    return effects->first_times[effects->trace->last_ino + 1];
}

static inline bool effects_have_times(const Effects *effects)
{
    return effects_id_count(effects) > effects->first_times[0];
}

/* The whole sectors that hold the range. */
static inline Range range_in_sectors(const Effects *effects, Range range)
{
    const uint64_t sector = effects->sector;
    return (Range){range.from / sector * sector, (range.to + sector - 1) / sector * sector};
}

static inline const Effect *effect_at(const Effects *effects, EffectId id)
{
    return &effects->all[id];
}

static inline const Op *effect_op(const Effects *effects, EffectId id)
{
    return trace_op(effects->trace, effect_at(effects, id)->seq);
}

/* Those of one operation are consecutive. */
typedef struct {
    EffectId first;
    uint32_t count;
} EffectRun;

static inline EffectRun effects_of_op(const Effects *effects, Seq seq)
{
    const EffectId first = effects->through[seq - 1];
    return (EffectRun){.first = first, .count = effects->through[seq] - first};
}

#define EFFECTS_OF_OP(id, effects, seq)                                                            \
    for (EffectId id = (effects)->through[(seq)-1]; id < (effects)->through[seq]; id++)

typedef struct {
    const EffectId *ids;
    uint32_t count;
} EffectList;

/* The earlier effects without which this one cannot persist. */
static inline EffectList effect_needs(const Effects *effects, EffectId id)
{
    const Effect *effect = effect_at(effects, id);
    return (EffectList){&g_array_index(effects->needs, EffectId, effect->first_need),
                        effect[1].first_need - effect->first_need};
}

/* What happened to the content and the attributes of an inode up to the cut. */
EffectList effects_of_inode(const Effects *effects, Ino ino, Seq cut);

static inline bool effect_is_name(const Effect *effect)
{
    return effect->part == PART_NAME || effect->part == PART_OLD_NAME;
}

static inline bool effect_is_size(const Effect *effect)
{
    return effect->part == PART_GROW || effect->part == PART_TRUNCATE || effect->part == PART_FLOOR;
}

/* Equal for the operations that set one attribute: the mode, the owner, or an extended one. */
static inline uint64_t attribute_key(const Op *op)
{
    return op->kind == OP_CHMOD || op->kind == OP_CHOWN ? op->kind : entry_key(op_xattr(op).name);
}

/* The bytes of a file of the starting tree that lie in written blocks. */
Intervals effects_written_at_start(const Effects *effects, Ino ino);

/* The sector boundaries at which a growing size can stop: how many, and the nth from 0. */
uint64_t effect_stop_count(const Effects *effects, const Effect *effect);
uint64_t effect_stop(const Effects *effects, const Effect *effect, uint64_t n);
