/* The last stage: every state, cut by cut.
 *
 * A state is a sequence of choices, counted through by an odometer. Names are chosen first, then
 * sizes, then data, each from the latest effect back. An effect that can no longer be seen (its
 * file has no name, it lies past the end, it wrote what was there) gets no choice, so the work
 * follows the number of distinct states and not that of subsets. */
#include "crashgen/search/odometer.h"
#include "crashgen/search/offers.h"
#include "util/array.h"

/* With a budget, this many repeats in a row (a costly one counts as several) end the stage: the
 * search is then not exhaustive. */
enum { PATIENCE = 100 * 1000 };

/* What has been decided for an inode, going back from the cut. */
typedef struct {
    uint64_t size;    /* it is at least this */
    uint64_t visible; /* earlier data from here on is cut off */
    Seq exposed_from; /* a truncate or hole that is lost, after which no write is a no-op */
    bool is_size_final;
} Outlook;

typedef struct {
    LossSet *set;
    const Effects *effects;
    Cursor cursor;
    Odometer odometer;
    GHashTable *outlooks;
    GHashTable *final_attributes;
} Enumeration;

static void decide(Enumeration *self, EffectId id)
{
    odometer_decide(&self->odometer, self->set, id);
}

static Outlook *outlook_of(Enumeration *self, Ino ino)
{
    Outlook *outlook = g_hash_table_lookup(self->outlooks, GUINT_TO_POINTER(ino));
    if (!outlook) {
        outlook = g_memdup2(&(Outlook){.visible = MAX_FILE_SIZE, .exposed_from = SEQ_NEVER},
                            sizeof *outlook);
        g_hash_table_insert(self->outlooks, GUINT_TO_POINTER(ino), outlook);
    }
    return outlook;
}

static void decide_metadata(Enumeration *self, EffectId id, const Inode *inode)
{
    const Effect *effect = effect_at(self->effects, id);
    const Op *op = effect_op(self->effects, id);
    Outlook *outlook = outlook_of(self, op->ino);
    const Fate *fate = &self->set->fates[id];
    if (effect->part == PART_ATTRIBUTE) {
        gpointer attribute = GSIZE_TO_POINTER((uint64_t)HASH_OF(op->ino, attribute_key(op)));
        if (!g_hash_table_contains(self->final_attributes, attribute))
            decide(self, id);
        if (*fate == FATE_KEPT)
            g_hash_table_add(self->final_attributes, attribute);
    } else if (effect->part == PART_GROW || effect->part == PART_FLOOR) {
        if (!outlook->is_size_final && effect->range.to > outlook->size)
            decide(self, id);
        if (*fate == FATE_KEPT)
            outlook->size = MAX(outlook->size, effect->range.to);
    } else if (effect->part == PART_TRUNCATE) {
        if (!outlook->is_size_final || effect->range.to < outlook->visible)
            decide(self, id);
        if (*fate == FATE_KEPT) {
            outlook->is_size_final = true;
            outlook->visible = MIN(outlook->visible, effect->range.to);
        }
        if (*fate != FATE_KEPT && effect->range.to < outlook->visible)
            outlook->exposed_from = effect->seq;
    } else if (effect->part == PART_HOLE) {
        if (effect->range.from < outlook->visible)
            decide(self, id);
        if (*fate != FATE_KEPT)
            outlook->exposed_from = effect->seq;
    }
}

static void decide_data(Enumeration *self, EffectId id, const Inode *inode)
{
    const Effect *effect = effect_at(self->effects, id);
    Outlook *outlook = outlook_of(self, effect_op(self->effects, id)->ino);
    if (effect->part == PART_TRUNCATE && self->set->fates[id] == FATE_KEPT)
        outlook->visible = MIN(outlook->visible, effect->range.to);
    if (effect->part == PART_DATA && effect->range.from < MIN(outlook->visible, inode->size) &&
        (!effect->is_unchanged || (!effect->is_fresh && effect->seq > outlook->exposed_from)))
        decide(self, id);
}

/* Goes back through the pending effects of the inodes that have a name so far. */
static void decide_inodes(Enumeration *self,
                          void (*decide_one)(Enumeration *, EffectId, const Inode *))
{
    LossSet *set = self->set;
    g_autoptr(State) so_far = NULL;
    for (guint i = set->pending->len; i-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        if (effect_is_name(effect_at(self->effects, id)))
            continue;
        if (!so_far)
            so_far = state_new(self->effects, &self->cursor, set->cut, loss_set_keep_rest(set));
        const Ino ino = effect_op(self->effects, id)->ino;
        const Inode *inode = tree_inode(&so_far->tree, ino);
        if (ino == INO_ROOT || inode->name_count)
            decide_one(self, id, inode);
    }
}

static void reset_visible(gpointer ino, gpointer outlook, gpointer unused)
{
    ((Outlook *)outlook)->visible = MAX_FILE_SIZE;
}

static void decide_all(Enumeration *self, Seq cut)
{
    LossSet *set = self->set;
    loss_set_begin(set, cut);
    g_hash_table_remove_all(self->outlooks);
    g_hash_table_remove_all(self->final_attributes);
    for (guint i = set->pending->len; i-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        if (effect_is_name(effect_at(self->effects, id)))
            decide(self, id);
    }
    decide_inodes(self, decide_metadata);
    g_hash_table_foreach(self->outlooks, reset_visible, NULL);
    decide_inodes(self, decide_data);
}

bool search_needs_whole_cut(const Search *search, Seq cut)
{
    return cut == search->first_cut || !plan_has_cut(search->plan, cut - 1) ||
           (search->changes_promises && search->changes_promises(search->context, cut));
}

/* Garbage can show where the state at the cut before has zeros. */
bool search_repeats_last_cut(const Search *search)
{
    const Effects *effects = search->plan->effects;
    const Seq cut = search->set->cut;
    if (search->tells_times_apart || effects->has_garbage || search_needs_whole_cut(search, cut))
        return false;
    /* Even a name that is lost may have let earlier ones into the sync log. */
    if (search->plan->logged_at && op_is_name(trace_op(effects->trace, cut)))
        return false;
    EFFECTS_OF_OP (id, effects, cut)
        if (search->set->fates[id] != FATE_LOST)
            return false;
    return effects_of_op(effects, cut).count > 0;
}

static bool enumerate(Search *search, Enumeration *self)
{
    uint64_t repeats = 0;
    for (Seq cut = search->first_cut; cut <= search->last_cut; cut++) {
        do {
            decide_all(self, cut);
            const bool is_new = !search_repeats_last_cut(search) &&
                                search_offer(search, cut, loss_set_keep_rest(self->set));
            repeats = is_new ? 0
                             : repeats + (self->odometer.depth > 0) +
                                   self->set->pending->len / PENDING_PER_STATE;
            if (search->is_stopped || (repeats > PATIENCE && search->budget != STATES_ALL))
                return false;
        } while (odometer_advance(&self->odometer));
    }
    return true;
}

bool search_exhaustively(Search *search)
{
    g_autoptr(GHashTable) outlooks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) final_attributes = g_hash_table_new(NULL, NULL);
    Enumeration self = {.set = search->set,
                        .effects = search->plan->effects,
                        .cursor = cursor_new(search->plan->trace),
                        .odometer = odometer_new(),
                        .outlooks = outlooks,
                        .final_attributes = final_attributes};
    const bool is_complete = enumerate(search, &self);
    cursor_clear(&self.cursor);
    odometer_clear(&self.odometer);
    return is_complete;
}

bool search_every_cut(Search *search)
{
    g_autoptr(LossSet) set = search->set = loss_set_new(search->plan);
    search->last_cut = search->last_cut ?: search->plan->trace->last;
    search->tells_times_apart = true;
    return search_exhaustively(search);
}
