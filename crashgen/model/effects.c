#include "crashgen/model/effects.h"

#include <sys/stat.h>

#include "trace/format/acl.h"
#include "trace/tree/intervals.h"
#include "util/array.h"

/* In these tables an effect is its id plus one, so that 0 is none. */
typedef uint32_t Reference;

typedef struct {
    uint64_t largest_size;
    Intervals allocated, allocated_at_sync;
    EffectId times_count;
    uint8_t volume; /* of a volume's root: its index */
    bool is_dirty;  /* written since its last sync */
    Reference lone_growth;
    Reference birth, placement; /* of a directory: its mkdir, and its latest move */
    Ino birthplace;
    GArray *removals; /* of a directory: the effects that took a name out of it */
} History;

typedef struct {
    Effects *effects;
    const Tree *tree; /* before the operation */
    Seq seq;
    const Op *op;
    History *inodes;
    GHashTable *last_on_name, *last_on_sector;
    uint8_t *buffer;
} Splitter;

static Effect *add(Splitter *splitter, Part part, Range range)
{
    Effects *effects = splitter->effects;
    Effect *effect = &effects->all[effects->count++];
    *effect = (Effect){.range = range,
                       .seq = splitter->seq,
                       .part = part,
                       .first_need = effects->needs->len,
                       .volume = splitter->inodes[splitter->op->volume].volume};
    return effect;
}

static Reference newest(const Splitter *splitter)
{
    return splitter->effects->count;
}

static void need(Splitter *splitter, Reference earlier)
{
    if (earlier && earlier != newest(splitter))
        ARRAY_PUSH(splitter->effects->needs, EffectId, earlier - 1);
}

/* The newest effect needs the last one on the name, or the sector, and takes its place. */
static void use_name(Splitter *splitter, Ino dir, const char *name)
{
    gpointer key = GSIZE_TO_POINTER((uint64_t)HASH_OF(dir, entry_key(name)));
    need(splitter, GPOINTER_TO_UINT(g_hash_table_lookup(splitter->last_on_name, key)));
    g_hash_table_insert(splitter->last_on_name, key, GUINT_TO_POINTER(newest(splitter)));
}

static void use_sector(Splitter *splitter, uint64_t sector)
{
    enum { ROW = 16 }; /* sectors to an entry */
    /* A sector's number takes 35 bits at most. The factor only spreads the keys. */
    gpointer key =
        GSIZE_TO_POINTER(((uint64_t)splitter->op->ino << 32 | sector / ROW) * 0x9e3779b97f4a7c15U);
    Reference *row = g_hash_table_lookup(splitter->last_on_sector, key);
    if (!row)
        g_hash_table_insert(splitter->last_on_sector, key, row = g_new0(Reference, ROW));
    need(splitter, row[sector % ROW]);
    row[sector % ROW] = newest(splitter);
}

static bool is_directory(const Splitter *splitter, Ino ino)
{
    return S_ISDIR(tree_inode(splitter->tree, ino)->mode);
}

/* A directory also needs its new ancestors' moves, or it could end up inside itself. */
static void need_way_to(Splitter *splitter, Ino dir, Ino moved)
{
    const bool moves_directory = is_directory(splitter, moved);
    while (dir > INO_ROOT) {
        const History *history = &splitter->inodes[dir];
        need(splitter, moves_directory ? history->placement : history->birth);
        dir = moves_directory ? tree_link_of(splitter->tree, dir)->ino : history->birthplace;
    }
}

static void need_emptying_of(Splitter *splitter, Ino dir)
{
    if (splitter->inodes[dir].removals)
        ARRAY_EACH (Reference, removal, splitter->inodes[dir].removals)
            need(splitter, *removal);
}

static void split_name(Splitter *splitter)
{
    const Op *op = splitter->op;
    History *inodes = splitter->inodes;
    add(splitter, PART_NAME, (Range){0, 0});
    if (op->name)
        use_name(splitter, op->dir, op->name);
    if (op_has_new_name(op))
        use_name(splitter, op->new_dir, op->new_name);
    if (op->kind == OP_RMDIR || op->kind == OP_RENAME)
        need_emptying_of(splitter, op->kind == OP_RMDIR ? op->ino : op->replaced);
    inodes[op->ino].placement = newest(splitter);
    if (op->kind == OP_MKDIR) {
        inodes[op->ino].birth = newest(splitter);
        inodes[op->ino].birthplace = op->dir;
    }
    if (op_makes_inode(op) || op->kind == OP_LINK)
        return;
    const bool changes_directory = op_has_new_name(op) && op->dir != op->new_dir;
    if (changes_directory && op->kind == OP_RENAME && !is_directory(splitter, op->ino)) {
        add(splitter, PART_OLD_NAME, (Range){0, 0});
        use_name(splitter, op->dir, op->name);
    }
    if (changes_directory)
        need_way_to(splitter, op->new_dir, op->ino);
    if (op->kind == OP_EXCHANGE) {
        if (changes_directory)
            need_way_to(splitter, op->dir, op->replaced);
        inodes[op->replaced].placement = newest(splitter);
        return;
    }
    if (!inodes[op->dir].removals)
        inodes[op->dir].removals = ARRAY_NEW(Reference);
    ARRAY_PUSH(inodes[op->dir].removals, Reference, newest(splitter));
}

static uint64_t sector_floor(const Splitter *splitter, uint64_t offset)
{
    return range_in_sectors(splitter->effects, (Range){offset, offset}).from;
}

static uint64_t sector_ceiling(const Splitter *splitter, uint64_t offset)
{
    return range_in_sectors(splitter->effects, (Range){offset, offset}).to;
}

static void split_data(Splitter *splitter, const Inode *inode, Range range)
{
    const Op *op = splitter->op;
    const History *history = &splitter->inodes[op->ino];
    for (uint64_t at = range.from; at < range.to;) {
        const Range piece = {at, MIN(sector_ceiling(splitter, at + 1), range.to)};
        Effect *effect = add(splitter, PART_DATA, piece);
        const uint8_t *old = extents_view(inode->content, piece, splitter->buffer);
        effect->is_fresh = at >= history->largest_size;
        effect->is_unchanged = op->data ? memcmp(old, op_bytes_at(op, at), piece.to - at) == 0
                                        : bytes_are_zero(old, piece.to - at);
        if (splitter->effects->has_garbage && op->kind == OP_WRITE &&
            bytes_are_zero(old, piece.to - at))
            effect->is_unchanged = false;
        effect->allocates = op->kind == OP_WRITE && !intervals_at(history->allocated, at);
        const Allocation was =
            effect->allocates ? intervals_at(inode->allocation, at) : BLOCK_WRITTEN;
        effect->block_was = was & 3U;
        effect->overwrites = intervals_at(history->allocated_at_sync, at);
        effect->shares_page = op->kind == OP_WRITE && at > range.from && effect[-1].is_fresh &&
                              effect[-1].allocates && at % BLOCK_BYTES;
        use_sector(splitter, at / splitter->effects->sector);
        at = piece.to;
    }
}

static void free_sectors(Splitter *splitter, const Inode *inode, Range sectors)
{
    History *history = &splitter->inodes[splitter->op->ino];
    intervals_set(&history->allocated, sectors, false);
    intervals_set(&history->allocated_at_sync, sectors, false);
    g_hash_table_insert(splitter->effects->allocations, GINT_TO_POINTER(splitter->seq),
                        map_share(inode->allocation));
}

static void split_hole(Splitter *splitter, const Inode *inode, Range range)
{
    const Range whole = {sector_ceiling(splitter, range.from), sector_floor(splitter, range.to)};
    if (range_is_empty(whole)) {
        split_data(splitter, inode, range);
        return;
    }
    split_data(splitter, inode, (Range){range.from, whole.from});
    split_data(splitter, inode, (Range){whole.to, range.to});
    add(splitter, PART_HOLE, whole);
    free_sectors(splitter, inode, whole);
}

static void split_truncate(Splitter *splitter, const Inode *inode)
{
    const Op *op = splitter->op;
    const uint64_t last_sector_end = sector_ceiling(splitter, op->length);
    split_data(splitter, inode, (Range){op->length, MIN(last_sector_end, inode->size)});
    add(splitter, PART_TRUNCATE, (Range){inode->size, op->length});
    free_sectors(splitter, inode, (Range){last_sector_end, MAX_FILE_SIZE});
}

static void split_write(Splitter *splitter, const Inode *inode)
{
    const Op *op = splitter->op;
    History *history = &splitter->inodes[op->ino];
    const Range range = op_range(op);
    /* New zeros are only a size, unless something else can show in their place. */
    if (op->data || range.from < history->largest_size || splitter->effects->has_garbage)
        split_data(splitter, inode, range);
    intervals_set(&history->allocated, range_in_sectors(splitter->effects, range), true);
    if (range.to > inode->size)
        add(splitter, PART_GROW, (Range){inode->size, range.to});
}

static void split_fallocate(Splitter *splitter, const Inode *inode)
{
    const Op *op = splitter->op;
    const Range range = op_range(op);
    if (op_fallocate_zeroes(op))
        split_hole(splitter, inode, range);
    /* Within the file, too, it can set a size: the growth before it may be lost. */
    if (op_fallocate_grows(op) || (range.to <= inode->size && op_fallocate_zeroes(op)))
        add(splitter, PART_GROW, (Range){inode->size, range.to});
}

/* Sets is_lone on the growth of the write that was just split. A second write before the next sync
 * takes it back. */
static void find_lone_growth(Splitter *splitter)
{
    History *history = &splitter->inodes[splitter->op->ino];
    Effect *all = splitter->effects->all;
    if (history->lone_growth)
        all[history->lone_growth - 1].is_lone = false;
    g_assert(newest(splitter) > splitter->effects->through[splitter->seq - 1]);
    Effect *last = &all[newest(splitter) - 1];
    last->is_lone = last->part == PART_GROW && !history->is_dirty;
    for (const Effect *data = last - 1;
         last->is_lone && data > &all[splitter->effects->through[splitter->seq - 1]]; data--)
        last->is_lone = data->shares_page;
    history->lone_growth = last->is_lone ? newest(splitter) : 0;
    history->is_dirty = true;
}

static void split_content(Splitter *splitter)
{
    const Op *op = splitter->op;
    const Inode *inode = tree_inode(splitter->tree, op->ino);
    History *history = &splitter->inodes[op->ino];
    history->largest_size = MAX(history->largest_size, inode->size);
    if (op->kind == OP_TRUNCATE) {
        split_truncate(splitter, inode);
    } else if (op->kind == OP_FALLOCATE) {
        split_fallocate(splitter, inode);
    } else {
        g_assert(op->kind == OP_WRITE);
        split_write(splitter, inode);
        find_lone_growth(splitter);
    }
}

static void split_sync(Splitter *splitter)
{
    const Op *op = splitter->op;
    if (op_syncs_range(op)) {
        const uint64_t size = tree_inode(splitter->tree, op->ino)->size;
        add(splitter, PART_FLOOR, (Range){size, MIN(op_range(op).to, size)});
    } else if (!op_syncs_all(op)) {
        History *history = &splitter->inodes[op->ino];
        history->is_dirty = false;
        history->lone_growth = 0;
        intervals_clear(&history->allocated_at_sync);
        history->allocated_at_sync = map_share(history->allocated);
    }
}

/* Those that come with a change of name, mode or owner are always kept. */
static bool sets_times(const Op *op)
{
    return op_class(op) == OP_CLASS_CONTENT || op_class(op) == OP_CLASS_TIMES;
}

static void split_times(Splitter *splitter)
{
    Effects *effects = splitter->effects;
    const Op *op = splitter->op;
    const Inode *inode = tree_inode(splitter->tree, op->ino);
    const EffectId id = effects->first_times[op->ino] + splitter->inodes[op->ino].times_count++;
    effects->all[id] = (Effect){
        .seq = splitter->seq, .part = PART_TIMES, .volume = splitter->inodes[op->volume].volume};
    effects->times_of_op[splitter->seq] = id;
    effects->times_before[id - effects->first_times[0]] =
        (Times){.atime = inode->atime, .mtime = inode->mtime, .ctime = inode->ctime};
}

/* The ACLs that a new inode takes from its directory are recorded right after its creation. */
static bool is_inherited(const Splitter *splitter)
{
    const Op *op = splitter->op;
    if (op->kind != OP_SETXATTR || op->ino <= trace_start(splitter->effects->trace)->last_ino)
        return false;
    const Op *birth = trace_birth(splitter->effects->trace, op->ino);
    const Xattr *passed_on =
        inode_xattr(tree_inode(splitter->tree, birth->dir), XATTR_NAME_POSIX_ACL_DEFAULT);
    if (!passed_on)
        return false;
    const bool has_access_acl = !acl_is_trivial(passed_on->size);
    if (is_access_acl(op_xattr(op).name))
        return has_access_acl && op == birth + 1;
    return birth->kind == OP_MKDIR && op == birth + 1 + has_access_acl &&
           strcmp(op_xattr(op).name, passed_on->name) == 0;
}

static void split(Splitter *splitter)
{
    if (sets_times(splitter->op))
        split_times(splitter);
    switch (op_class(splitter->op)) {
    case OP_CLASS_NAME:
        split_name(splitter);
        break;
    case OP_CLASS_CONTENT:
        split_content(splitter);
        break;
    case OP_CLASS_ATTRIBUTE:
        add(splitter, PART_ATTRIBUTE, (Range){0, 0})->is_inherited = is_inherited(splitter);
        break;
    case OP_CLASS_SYNC:
        split_sync(splitter);
        break;
    case OP_CLASS_TIMES:
    case OP_CLASS_FAILED_SYNC:
    case OP_CLASS_NAMELESS:
    case OP_CLASS_WRITEBACK:
    case OP_CLASS_ACK:
        break;
    }
}

Intervals effects_written_at_start(const Effects *effects, Ino ino)
{
    const Inode *inode = tree_inode(trace_start(effects->trace), ino);
    Intervals written = NULL;
    Range rest = range_in_sectors(effects, (Range){0, inode ? inode->size : 0});
    if (effects->trace->version == 1) { /* it does not say which zeros were holes */
        intervals_set(&written, rest, true);
        return written;
    }
    for (Range run; inode && !range_is_empty(run = intervals_next(inode->allocation, rest));
         rest.from = run.to)
        intervals_set(&written, run, intervals_at(inode->allocation, run.from) == BLOCK_WRITTEN);
    return written;
}

static void split_all(Effects *effects)
{
    const Trace *trace = effects->trace;
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autoptr(GHashTable) last_on_name = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) last_on_sector = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree History *inodes = g_new0(History, trace->last_ino + 1);
    g_autofree uint8_t *buffer = g_malloc(effects->sector);
    Splitter splitter = {.effects = effects,
                         .inodes = inodes,
                         .last_on_name = last_on_name,
                         .last_on_sector = last_on_sector,
                         .buffer = buffer};
    for (Ino ino = INO_ROOT; ino <= trace_start(trace)->last_ino; ino++) {
        inodes[ino].allocated = effects_written_at_start(effects, ino);
        inodes[ino].allocated_at_sync = map_share(inodes[ino].allocated);
    }
    for (guint i = 0; i < trace->volumes->len; i++)
        inodes[g_array_index(trace->volumes, TraceVolume, i).root].volume = (uint8_t)i;
    for (splitter.seq = 1; splitter.seq <= trace->last; splitter.seq++) {
        splitter.tree = cursor_seek(&cursor, splitter.seq - 1);
        splitter.op = trace_op(trace, splitter.seq);
        split(&splitter);
        effects->through[splitter.seq] = effects->count;
    }
    effects->all[effects->count] = (Effect){.part = PART_FLOOR, .first_need = effects->needs->len};
    for (Ino ino = 0; ino <= trace->last_ino; ino++) {
        intervals_clear(&inodes[ino].allocated);
        intervals_clear(&inodes[ino].allocated_at_sync);
        g_clear_pointer(&inodes[ino].removals, g_array_unref);
    }
}

static void index_by_inode(Effects *effects)
{
    const Ino inode_count = effects->trace->last_ino + 1;
    uint32_t *start = effects->inode_start = g_new0(uint32_t, inode_count + 1);
    for (EffectId id = 0; id < effects_count(effects); id++)
        start[effect_op(effects, id)->ino] += !effect_is_name(effect_at(effects, id));
    for (Ino ino = 1; ino <= inode_count; ino++)
        start[ino] += start[ino - 1];
    effects->by_inode = g_new(EffectId, start[inode_count] + 1);
    for (EffectId id = effects_count(effects); id-- > 0;)
        if (!effect_is_name(effect_at(effects, id)))
            effects->by_inode[--start[effect_op(effects, id)->ino]] = id;
}

static void find_last_needs(Effects *effects)
{
    g_autofree Seq *by_effect = g_new0(Seq, effects_count(effects) + 1);
    effects->last_needed = g_new0(Seq, effects->trace->last + 1);
    for (Seq seq = effects->trace->last; seq > 0; seq--) {
        effects->last_needed[seq] = seq;
        for (EffectId id = effects->through[seq]; id-- > effects->through[seq - 1];) {
            const Seq last = MAX(by_effect[id], seq);
            const EffectList needs = effect_needs(effects, id);
            for (uint32_t i = 0; i < needs.count; i++)
                by_effect[needs.ids[i]] = MAX(by_effect[needs.ids[i]], last);
            effects->last_needed[seq] = MAX(effects->last_needed[seq], last);
        }
    }
}

static EffectId *number_times(const Trace *trace, EffectId first)
{
    EffectId *starts = g_new0(EffectId, trace->last_ino + 2);
    starts[0] = first;
    for (Seq seq = 1; seq <= trace->last; seq++)
        starts[trace_op(trace, seq)->ino + 1] += sets_times(trace_op(trace, seq));
    for (Ino ino = 0; ino <= trace->last_ino; ino++)
        starts[ino + 1] += starts[ino];
    return starts;
}

static void release_intervals(void *intervals)
{
    intervals_clear(&(Intervals){intervals});
}

Effects *effects_on_medium(const Trace *trace, Medium medium, GError **error)
{
    const uint32_t sector = medium.sector;
    uint64_t most = 1;
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op->kind == OP_WRITE)
            most += (op_range(op).to - 1) / sector - op->offset / sector + 2;
        else
            most += op->kind == OP_FALLOCATE ? 4 : 2;
    }
    if (most > MAX_EFFECTS) {
        error_set(error, 0, "the trace writes more than the limit of %d sectors; raise --sector",
                  MAX_EFFECTS);
        return NULL;
    }
    Effects *effects = g_new(Effects, 1);
    *effects = (Effects){.trace = trace,
                         .sector = sector,
                         .has_garbage = medium.has_garbage,
                         .first_times = number_times(trace, (EffectId)most),
                         .times_of_op = g_new0(EffectId, trace->last + 1),
                         .allocations = g_hash_table_new_full(NULL, NULL, NULL, release_intervals),
                         .needs = g_array_sized_new(false, false, sizeof(EffectId), 1),
                         .through = g_new0(EffectId, trace->last + 1)};
    effects->all = g_new(Effect, effects_id_count(effects));
    effects->times_before = g_new(Times, effects_id_count(effects) - most);
    split_all(effects);
    g_assert(effects->count < most);
    index_by_inode(effects);
    find_last_needs(effects);
    return effects;
}

void effects_free(Effects *effects)
{
    g_free(effects->all);
    g_array_unref(effects->needs);
    g_free(effects->is_dropped);
    g_free(effects->last_needed);
    g_free(effects->through);
    g_free(effects->first_times);
    g_free(effects->times_of_op);
    g_free(effects->times_before);
    g_hash_table_unref(effects->allocations);
    g_free(effects->by_inode);
    g_free(effects->inode_start);
    g_free(effects);
}

void effects_drop_syncs(Effects *effects, const char *seqs)
{
    const Trace *trace = effects->trace;
    g_free(effects->is_dropped);
    effects->is_dropped = seqs ? g_new0(bool, trace->last + 1) : NULL;
    char *rest = (char *)seqs;
    while (rest) {
        const uint64_t seq = g_ascii_strtoull(rest, &rest, 10);
        if (seq == 0 || seq > (uint64_t)trace->last)
            break;
        effects->is_dropped[seq] = op_is_sync(trace_op(trace, (Seq)seq));
    }
}

EffectList effects_of_inode(const Effects *effects, Ino ino, Seq cut)
{
    const EffectId *ids = effects->by_inode + effects->inode_start[ino];
    uint32_t low = 0, high = effects->inode_start[ino + 1] - effects->inode_start[ino];
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (ids[middle] < effects->through[cut])
            low = middle + 1;
        else
            high = middle;
    }
    return (EffectList){ids, low};
}

uint64_t effect_stop_count(const Effects *effects, const Effect *effect)
{
    const bool grows = (effect->part == PART_GROW || effect->part == PART_TRUNCATE) &&
                       !range_is_empty(effect->range);
    return grows ? (effect->range.to - 1) / effects->sector - effect->range.from / effects->sector
                 : 0;
}

uint64_t effect_stop(const Effects *effects, const Effect *effect, uint64_t n)
{
    return (effect->range.from / effects->sector + 1 + n) * effects->sector;
}
