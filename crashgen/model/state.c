#include "crashgen/model/state.h"

#include <sys/stat.h>

#include "crashgen/model/damage.h"
#include "util/array.h"

/* The losses on a name are always its latest operations, so they are undone from the last. */
static void undo_name(Tree *tree, const Effect *effect, const Op *op)
{
    if (effect->part == PART_NAME && op_has_new_name(op))
        tree_set_entry(tree, op->new_dir, op->new_name, op->replaced);
    if (op->kind != OP_LINK)
        tree_set_entry(tree, op->dir, op->name, op_makes_inode(op) ? INO_NONE : op->ino);
}

static void empty_directory(Tree *tree, Ino dir)
{
    for (const Edge *entry;
         (entry = map_ceiling(tree_inode(tree, dir)->entries, &(uint64_t){0}));) {
        const Ino child = entry->ino;
        tree_set_entry(tree, dir, entry->name, INO_NONE);
        empty_directory(tree, child);
    }
}

static void undo_names(const Effects *effects, State *state)
{
    for (guint i = state->losses->len; i-- > 0;) {
        const EffectId id = g_array_index(state->losses, Loss, i).effect;
        if (!effect_is_name(effect_at(effects, id)))
            continue;
        const Op *op = effect_op(effects, id);
        undo_name(&state->tree, effect_at(effects, id), op);
        if (op->kind == OP_MKDIR) /* what is out of reach does not count as a link */
            empty_directory(&state->tree, op->ino);
    }
}

/* Gives the bytes of `area` that are still open to `op`, or for NULL to zeros. */
static void paint(Extents *content, Intervals *open, Range area, const Op *op)
{
    for (Range part; !range_is_empty(part = intervals_next(*open, area)); area.from = part.to) {
        extents_put(content, part, op ? op_bytes_at(op, part.from) : NULL);
        intervals_set(open, part, false);
    }
}

/* Returns the lost bytes whose earlier content has to be found in the history. Lost bytes where the
 * file had never reached have none, and the later writes to their sector are lost too, so those are
 * zeroed at once. */
static Intervals open_lost_bytes(const Damage *damage, Inode *inode)
{
    Intervals open = NULL;
    Range runs[2] = {{0, 0}, {0, 0}}; /* the neighbours so far, indexed by is_fresh */
    for (size_t i = 0; i < damage->count; i++) {
        const Effect *effect = effect_at(damage->effects, damage->losses[i].effect);
        const Range bytes = bytes_replaced(effect);
        Range *run = &runs[effect->is_fresh];
        if (range_is_empty(bytes) ||
            (effect->part == PART_TRUNCATE && effect->range.to >= effect->range.from))
            continue;
        if (bytes.from >= run->from && bytes.from <= run->to) {
            run->to = MAX(run->to, bytes.to);
            continue;
        }
        if (effect->is_fresh)
            extents_put(&inode->content, *run, NULL);
        else
            intervals_set(&open, *run, true);
        *run = bytes;
    }
    extents_put(&inode->content, runs[true], NULL);
    intervals_set(&open, runs[false], true);
    return open;
}

/* Each byte that a loss touched gets the last effect on it that was kept. */
static void rebuild_content(const Damage *damage, Inode *inode)
{
    g_auto(Intervals) open = open_lost_bytes(damage, inode);
    Range hull = intervals_hull(open);
    size_t left = damage->count;
    for (uint32_t i = damage->history.count; open && i-- > 0;) {
        const EffectId id = damage->history.ids[i];
        const Effect *effect = effect_at(damage->effects, id);
        const bool is_lost = damage_step_back(damage, &left, id);
        const Range area = range_overlap(hull, bytes_replaced(effect));
        if (range_is_empty(area) || (is_lost && !effect->is_fresh))
            continue;
        paint(&inode->content, &open, area, is_lost ? NULL : effect_op(damage->effects, id));
        if (area.from == hull.from || area.to == hull.to)
            hull = intervals_hull(open);
    }
    for (Range part; !range_is_empty(part = intervals_next(open, hull));) {
        const Span span = extents_span(damage->start ? damage->start->content : NULL, part);
        hull.from = part.to = part.from + span.length;
        extents_put(&inode->content, part, span.bytes);
    }
}

static bool loses_truncate(const Damage *damage)
{
    for (size_t i = 0; i < damage->count; i++)
        if (effect_at(damage->effects, damage->losses[i].effect)->part == PART_TRUNCATE)
            return true;
    return false;
}

/* The size is the largest that a surviving change has set since the last surviving truncate, that
 * one included. Every size effect notes the size before it, so the walk back can end at the first
 * lost one: all before it survived, and left exactly that size. */
static uint64_t rebuild_size(const Damage *damage, uint64_t intact)
{
    size_t first = 0;
    while (first < damage->count &&
           !effect_is_size(effect_at(damage->effects, damage->losses[first].effect)))
        first++;
    if (first == damage->count)
        return intact;
    const uint64_t largest = loses_truncate(damage) ? MAX_FILE_SIZE : intact;
    uint64_t size = 0;
    size_t left = damage->count;
    for (uint32_t i = damage->history.count; left > first && i-- > 0;) {
        const Effect *effect = effect_at(damage->effects, damage->history.ids[i]);
        const Loss *loss = damage_step_back(damage, &left, damage->history.ids[i]);
        if (!effect_is_size(effect))
            continue;
        g_assert(!loss || loss->stopped_at <= effect->range.to);
        size = MAX(size, loss ? loss->stopped_at : effect->range.to);
        if ((!loss && effect->part == PART_TRUNCATE) || size == largest)
            return size;
    }
    g_assert(left == first); /* the losses are a subsequence of the history */
    return MAX(size, effect_at(damage->effects, damage->losses[first].effect)->range.from);
}

/* The last operation that was kept on the same attribute as `lost`; NULL if there is none. */
static const Op *kept_attribute(const Damage *damage, const Op *lost)
{
    size_t left = damage->count;
    for (uint32_t i = damage->history.count; i-- > 0;) {
        const Op *op = effect_op(damage->effects, damage->history.ids[i]);
        if (!damage_step_back(damage, &left, damage->history.ids[i]) &&
            op_class(op) == OP_CLASS_ATTRIBUTE && attribute_key(op) == attribute_key(lost))
            return op;
    }
    return NULL;
}

static void rebuild_attribute(const Damage *damage, Inode *inode, const Op *lost)
{
    const Op *kept = kept_attribute(damage, lost);
    const Inode *start = damage->start;
    if (lost->kind != OP_CHMOD && lost->kind != OP_CHOWN) {
        const Xattr absent = {.name = op_xattr(lost).name};
        const Xattr *first = start ? inode_xattr(start, absent.name) : NULL;
        inode_set_xattr(inode, kept ? op_xattr(kept) : *(first ?: &absent));
        return;
    }
    const Op first = start ? (Op){.mode = start->mode, .uid = start->uid, .gid = start->gid}
                           : *trace_birth(damage->effects->trace, damage->ino);
    kept = kept ?: &first;
    if (lost->kind == OP_CHMOD) {
        inode->mode = (inode->mode & S_IFMT) | (kept->mode & ALLPERMS);
    } else {
        inode->uid = kept->uid;
        inode->gid = kept->gid;
    }
}

static void rebuild_attributes(const Damage *damage, Inode *inode)
{
    g_autoptr(GHashTable) done = NULL;
    for (size_t i = 0; i < damage->count; i++) {
        if (effect_at(damage->effects, damage->losses[i].effect)->part != PART_ATTRIBUTE)
            continue;
        const Op *lost = effect_op(damage->effects, damage->losses[i].effect);
        done = done ?: g_hash_table_new(NULL, NULL);
        if (g_hash_table_add(done, GSIZE_TO_POINTER(attribute_key(lost))))
            rebuild_attribute(damage, inode, lost);
    }
}

static void rebuild_inode(State *state, Damage damage)
{
    const Ino ino = damage.ino;
    if (ino != INO_ROOT && !tree_inode(&state->tree, ino)->name_count)
        return;
    damage.history = effects_of_inode(damage.effects, ino, state->cut);
    damage.start = tree_inode(trace_start(damage.effects->trace), ino);
    Inode *inode = tree_edit(&state->tree, ino);
    rebuild_attributes(&damage, inode);
    if (!S_ISREG(inode->mode))
        return;
    rebuild_content(&damage, inode);
    inode->size = rebuild_size(&damage, inode->size);
    extents_put(&inode->content, (Range){inode->size, MAX_FILE_SIZE}, NULL);
    if (losses_are_stale(state->losses))
        damage_show_stale_bytes(&damage, inode);
    damage_rebuild_allocation(&damage, tree_inode(&state->intact, ino), inode);
}

/* From the last, so that a file's earliest loss has the last word. */
static void undo_times(const Effects *effects, State *state)
{
    for (guint i = state->losses->len; i-- > 0;) {
        const EffectId id = g_array_index(state->losses, Loss, i).effect;
        if (id < effects->first_times[0])
            continue;
        const Times *before = &effects->times_before[id - effects->first_times[0]];
        Inode *inode = tree_edit(&state->tree, effect_op(effects, id)->ino);
        inode->atime = before->atime;
        inode->mtime = before->mtime;
        inode->ctime = before->ctime;
    }
}

static void rebuild_inodes(const Effects *effects, State *state)
{
    g_autoptr(GHashTable) by_inode = NULL;
    GArray *losses = NULL;
    Ino current = INO_NONE;
    ARRAY_EACH (Loss, loss, state->losses) {
        const Effect *effect = effect_at(effects, loss->effect);
        if (effect_is_name(effect) || effect->part == PART_TIMES)
            continue;
        const Ino ino = effect_op(effects, loss->effect)->ino;
        if (!by_inode)
            by_inode = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
        if (ino != current)
            losses = g_hash_table_lookup(by_inode, GUINT_TO_POINTER(ino));
        if (!losses) {
            losses = ARRAY_NEW(Loss);
            g_hash_table_insert(by_inode, GUINT_TO_POINTER(ino), losses);
        }
        current = ino;
        g_array_append_val(losses, *loss);
    }
    if (!by_inode)
        return;
    GHashTableIter each;
    gpointer ino;
    for (g_hash_table_iter_init(&each, by_inode);
         g_hash_table_iter_next(&each, &ino, (gpointer *)&losses);)
        rebuild_inode(state, (Damage){.effects = effects,
                                      .ino = GPOINTER_TO_UINT(ino),
                                      .losses = (const Loss *)(void *)losses->data,
                                      .count = losses->len});
}

/* Half a line promises something else than the whole, so it is not shown. */
static void drop_unfinished_ack(Tree *tree, const Trace *trace)
{
    const Inode *acks = tree_inode(tree, INO_ACKS);
    uint64_t size = acks->size;
    if (size == trace->acks_size)
        return;
    for (uint8_t byte;
         size && *extents_view(acks->content, (Range){size - 1, size}, &byte) != '\n';)
        size--;
    if (size < acks->size)
        inode_resize(tree_edit(tree, INO_ACKS), size);
}

/* No cut comes between an inode and the ACLs that it is made with. */
static void finish_creation(Tree *tree, const Effects *effects, Seq cut)
{
    for (EffectId id = effects->through[cut];
         id < effects_count(effects) && effect_at(effects, id)->is_inherited &&
         effect_at(effects, id)->seq == ++cut;
         id++)
        tree_apply(tree, effect_op(effects, id));
}

State *state_new(const Effects *effects, Cursor *cursor, Seq cut, GArray *losses)
{
    State *state = g_new(State, 1);
    *state = (State){.trace = effects->trace,
                     .cut = cut,
                     .losses = losses,
                     .intact = tree_fork(cursor_seek(cursor, cut))};
    drop_unfinished_ack(&state->intact, effects->trace);
    finish_creation(&state->intact, effects, cut);
    state->tree = tree_fork(&state->intact);
    undo_names(effects, state);
    rebuild_inodes(effects, state);
    undo_times(effects, state);
    return state;
}

bool state_patch(State *state, GBytes *patch, GError **error)
{
    state->patch = g_bytes_ref(patch);
    tree_clear(&state->tree);
    state->tree = tree_fork(&state->intact);
    return tree_patch(&state->tree, patch, error);
}

State *state_fork(const State *state)
{
    State *copy = g_memdup2(state, sizeof *state);
    g_array_ref(state->losses);
    copy->patch = state->patch ? g_bytes_ref(state->patch) : NULL;
    copy->tree = tree_fork(&state->tree);
    copy->intact = tree_fork(&state->intact);
    return copy;
}

Seq state_first_lost(const Effects *effects, const State *state)
{
    return state->losses->len
               ? effect_at(effects, g_array_index(state->losses, Loss, 0).effect)->seq
               : state->cut;
}

void state_free(State *state)
{
    g_clear_pointer(&state->patch, g_bytes_unref);
    tree_clear(&state->tree);
    tree_clear(&state->intact);
    g_array_unref(state->losses);
    g_free(state);
}

int losses_compare(const void *first, const void *second, void *effects)
{
    const EffectId a = ((const Loss *)first)->effect, b = ((const Loss *)second)->effect;
    return COMPARE(effect_at(effects, a)->seq, effect_at(effects, b)->seq) ?: COMPARE(a, b);
}

bool losses_have_times(const Effects *effects, const GArray *losses)
{
    ARRAY_EACH (const Loss, loss, losses)
        if (effect_at(effects, loss->effect)->part == PART_TIMES)
            return true;
    return false;
}

bool losses_make_stale(const Effects *effects, GArray *losses)
{
    bool has_data = false;
    ARRAY_EACH (const Loss, loss, losses)
        has_data |= effect_at(effects, loss->effect)->part == PART_DATA &&
                    effect_op(effects, loss->effect)->kind == OP_WRITE;
    if (!has_data || !effects->has_garbage)
        return false;
    ARRAY_EACH (Loss, loss, losses)
        loss->is_stale = true;
    return true;
}

GArray *losses_ops(const Effects *effects, const GArray *losses)
{
    GArray *ops = ARRAY_NEW(Seq);
    ARRAY_EACH (const Loss, loss, losses) {
        const Seq seq = effect_at(effects, loss->effect)->seq;
        if (!ops->len || ARRAY_LAST(ops, Seq) != seq)
            g_array_append_val(ops, seq);
    }
    return ops;
}
