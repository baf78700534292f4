/* A damaged file's blocks: which it has, and what those hold whose data never arrived. */
#include "crashgen/model/damage.h"
#include "util/array.h"

enum { STALE_PERIOD = 16 * BLOCK_BYTES };

/* Results store the digests of states that hold these, so they must never change. None is zero. */
static void *make_stale_bytes(void *unused)
{
    static uint8_t bytes[STALE_PERIOD];
    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = (uint8_t)(HASH_OF(at) % UINT8_MAX + 1);
    return bytes;
}

Span stale_bytes(Range range)
{
    static GOnce once = G_ONCE_INIT;
    const uint8_t *bytes = g_once(&once, make_stale_bytes, NULL);
    const uint64_t at = range.from % STALE_PERIOD;
    return (Span){bytes + at, MIN(STALE_PERIOD - at, range.to - range.from)};
}

/* Going back, a byte is settled by the last effect on it that was kept. It is stale if a write to
 * it was lost after that, and that effect was no write. */
void damage_show_stale_bytes(const Damage *damage, Inode *inode)
{
    g_auto(Intervals) open = NULL;
    g_auto(Intervals) stale = NULL;
    Range hull = {MAX_FILE_SIZE, 0};
    for (size_t i = 0; i < damage->count; i++) {
        const Effect *effect = effect_at(damage->effects, damage->losses[i].effect);
        if (effect->part == PART_DATA)
            hull = (Range){MIN(hull.from, effect->range.from), MAX(hull.to, effect->range.to)};
    }
    hull.to = MIN(hull.to, inode->size);
    intervals_set(&open, hull, true);
    size_t left = damage->count;
    for (uint32_t i = damage->history.count; open && i-- > 0;) {
        const EffectId id = damage->history.ids[i];
        const bool is_lost = damage_step_back(damage, &left, id);
        const bool is_write = effect_op(damage->effects, id)->kind == OP_WRITE;
        const Range area = range_overlap(hull, bytes_replaced(effect_at(damage->effects, id)));
        for (Range rest = area, run; is_write && !range_is_empty(run = intervals_next(open, rest));
             rest.from = run.to)
            intervals_set(&stale, run, is_lost);
        if (!is_lost)
            intervals_set(&open, area, false);
    }
    g_auto(Intervals) written = effects_written_at_start(damage->effects, damage->ino);
    for (Range rest = {0, damage->start ? damage->start->size : 0}, had;
         !range_is_empty(had = intervals_next(written, rest)); rest.from = had.to)
        for (Range within = had, run; !range_is_empty(run = intervals_next(open, within));
             within.from = run.to)
            intervals_set(&stale, run, false);
    for (Range run; !range_is_empty(run = intervals_next(stale, hull)); hull.from = run.to) {
        const Span span = stale_bytes(run);
        run.to = run.from + span.length;
        extents_put(&inode->content, run, span.bytes);
    }
}

static void allocate_content(Inode *inode, Range range)
{
    range.to = MIN(range.to, inode->size);
    for (Range run; !range_is_empty(range); range.from = run.to) {
        const Span span = extents_span(inode->content, range);
        run = (Range){range.from, range.from + span.length};
        if (span.bytes) {
            run = range_in_blocks(run);
            inode_allocate(inode, run, BLOCK_WRITTEN);
        }
    }
}

/* Another sector may have reached the same block. */
static void take_back_blocks(Inode *inode, Range data, Allocation before)
{
    if (range_is_empty(data))
        return;
    inode_allocate(inode, range_in_blocks(data), before);
    allocate_content(inode, range_in_blocks(data));
}

static void give_back_blocks(const Effects *effects, const Effect *lost, Inode *inode)
{
    Intervals before = g_hash_table_lookup(effects->allocations, GINT_TO_POINTER(lost->seq));
    const Range area = range_overlap(bytes_replaced(lost), (Range){0, inode->size});
    if (range_is_empty(area))
        return;
    for (Range rest = range_in_blocks(area), run;
         !range_is_empty(run = intervals_next(before, rest)); rest.from = run.to) {
        inode_allocate(inode, run, intervals_at(before, run.from));
        allocate_content(inode, run);
    }
}

void damage_rebuild_allocation(const Damage *damage, const Inode *intact, Inode *inode)
{
    const Range cut_off = {range_in_blocks((Range){0, inode->size}).to,
                           range_in_blocks((Range){0, intact->size}).to};
    inode_allocate(inode, cut_off, BLOCK_HOLE);
    Range run = {0, 0}; /* of neighbouring data */
    Allocation was = BLOCK_HOLE;
    for (size_t i = damage->count; i-- > 0;) {
        const Effect *effect = effect_at(damage->effects, damage->losses[i].effect);
        const bool frees = effect->part == PART_TRUNCATE || effect->part == PART_HOLE;
        if (!frees && (effect->part != PART_DATA || effect->block_was == BLOCK_WRITTEN))
            continue;
        if (!frees && effect->range.to == run.from && effect->block_was == was) {
            run.from = effect->range.from;
            continue;
        }
        take_back_blocks(inode, run, was);
        run = frees ? (Range){0, 0} : effect->range;
        was = effect->block_was;
        if (frees)
            give_back_blocks(damage->effects, effect, inode);
    }
    take_back_blocks(inode, run, was);
    g_autoptr(GArray) changed = extents_diff(intact->content, inode->content);
    ARRAY_EACH (const Range, range, changed)
        allocate_content(inode, *range);
}
