/* The last stage: every state, cut by cut.
 *
 * A state is a sequence of choices, counted through like an odometer. Names are chosen first, then
 * sizes, then data, each from the latest effect back. An effect that can no longer be seen (its
 * file has no name, it lies past the end, it wrote what was there) gets no choice, so the work
 * follows the number of distinct states and not that of subsets. */
#include "crashgen/search/stages.h"
#include "util/array.h"

/* With a budget, this many repeats in a row (a costly one counts as several) end the stage: the
 * search is then not exhaustive. */
enum { PATIENCE = 100 * 1000, PENDING_PER_REPEAT = 256 };

typedef struct {
    uint64_t value, count;
} Choice;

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
    GArray *choices;
    guint depth;
    GHashTable *outlooks;
    GHashTable *final_attributes;
} Odometer;

static void decide(Odometer *odometer, EffectId id)
{
    LossSet *set = odometer->set;
    if (set->fates[id] != FATE_OPEN)
        return;
    const Effect *effect = effect_at(odometer->effects, id);
    if (odometer->depth == odometer->choices->len)
        ARRAY_PUSH(odometer->choices, Choice, 0, 2 + plan_stop_count(set->plan, id));
    const uint64_t value = g_array_index(odometer->choices, Choice, odometer->depth++).value;
    if (value == 0)
        loss_set_keep(set, id);
    else
        loss_set_lose(
            set, (Loss){.effect = id,
                        .stopped_at =
                            value == 1 ? 0 : effect_stop(odometer->effects, effect, value - 2)});
    loss_set_settle(set);
}

static bool advance(Odometer *odometer)
{
    GArray *choices = odometer->choices;
    while (choices->len && ++ARRAY_LAST(choices, Choice).value == ARRAY_LAST(choices, Choice).count)
        g_array_set_size(choices, choices->len - 1);
    return choices->len;
}

static Outlook *outlook_of(Odometer *odometer, Ino ino)
{
    Outlook *outlook = g_hash_table_lookup(odometer->outlooks, GUINT_TO_POINTER(ino));
    if (!outlook) {
        outlook = g_memdup2(&(Outlook){.visible = MAX_FILE_SIZE, .exposed_from = SEQ_NEVER},
                            sizeof *outlook);
        g_hash_table_insert(odometer->outlooks, GUINT_TO_POINTER(ino), outlook);
    }
    return outlook;
}

static void decide_metadata(Odometer *odometer, EffectId id, const Inode *inode)
{
    const Effect *effect = effect_at(odometer->effects, id);
    const Op *op = effect_op(odometer->effects, id);
    Outlook *outlook = outlook_of(odometer, op->ino);
    const Fate *fate = &odometer->set->fates[id];
    if (effect->part == PART_ATTRIBUTE) {
        gpointer attribute = GSIZE_TO_POINTER((uint64_t)HASH_OF(op->ino, attribute_key(op)));
        if (!g_hash_table_contains(odometer->final_attributes, attribute))
            decide(odometer, id);
        if (*fate == FATE_KEPT)
            g_hash_table_add(odometer->final_attributes, attribute);
    } else if (effect->part == PART_GROW || effect->part == PART_FLOOR) {
        if (!outlook->is_size_final && effect->range.to > outlook->size)
            decide(odometer, id);
        if (*fate == FATE_KEPT)
            outlook->size = MAX(outlook->size, effect->range.to);
    } else if (effect->part == PART_TRUNCATE) {
        if (!outlook->is_size_final || effect->range.to < outlook->visible)
            decide(odometer, id);
        if (*fate == FATE_KEPT) {
            outlook->is_size_final = true;
            outlook->visible = MIN(outlook->visible, effect->range.to);
        }
        if (*fate != FATE_KEPT && effect->range.to < outlook->visible)
            outlook->exposed_from = effect->seq;
    } else if (effect->part == PART_HOLE) {
        if (effect->range.from < outlook->visible)
            decide(odometer, id);
        if (*fate != FATE_KEPT)
            outlook->exposed_from = effect->seq;
    }
}

static void decide_data(Odometer *odometer, EffectId id, const Inode *inode)
{
    const Effect *effect = effect_at(odometer->effects, id);
    Outlook *outlook = outlook_of(odometer, effect_op(odometer->effects, id)->ino);
    if (effect->part == PART_TRUNCATE && odometer->set->fates[id] == FATE_KEPT)
        outlook->visible = MIN(outlook->visible, effect->range.to);
    if (effect->part == PART_DATA && effect->range.from < MIN(outlook->visible, inode->size) &&
        (!effect->is_unchanged || (!effect->is_fresh && effect->seq > outlook->exposed_from)))
        decide(odometer, id);
}

/* Goes back through the pending effects of the inodes that have a name so far. */
static void decide_inodes(Odometer *odometer,
                          void (*decide_one)(Odometer *, EffectId, const Inode *))
{
    LossSet *set = odometer->set;
    g_autoptr(State) so_far = NULL;
    for (guint i = set->pending->len; i-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        if (effect_is_name(effect_at(odometer->effects, id)))
            continue;
        if (!so_far)
            so_far =
                state_new(odometer->effects, &odometer->cursor, set->cut, loss_set_keep_rest(set));
        const Ino ino = effect_op(odometer->effects, id)->ino;
        const Inode *inode = tree_inode(&so_far->tree, ino);
        if (ino == INO_ROOT || inode->name_count)
            decide_one(odometer, id, inode);
    }
}

static void reset_visible(gpointer ino, gpointer outlook, gpointer unused)
{
    ((Outlook *)outlook)->visible = MAX_FILE_SIZE;
}

static void decide_all(Odometer *odometer, Seq cut)
{
    LossSet *set = odometer->set;
    loss_set_begin(set, cut);
    odometer->depth = 0;
    g_hash_table_remove_all(odometer->outlooks);
    g_hash_table_remove_all(odometer->final_attributes);
    for (guint i = set->pending->len; i-- > 0;) {
        const EffectId id = g_array_index(set->pending, EffectId, i);
        if (effect_is_name(effect_at(odometer->effects, id)))
            decide(odometer, id);
    }
    decide_inodes(odometer, decide_metadata);
    g_hash_table_foreach(odometer->outlooks, reset_visible, NULL);
    decide_inodes(odometer, decide_data);
}

/* A state that loses all of the operation at its cut has the same files as one at the cut before,
 * which has been offered already. Garbage can show where that one has zeros. */
static bool has_lost_last_op(const Odometer *odometer, Seq cut)
{
    if (odometer->effects->has_garbage)
        return false;
    EFFECTS_OF_OP (id, odometer->effects, cut)
        if (odometer->set->fates[id] != FATE_LOST)
            return false;
    return effects_of_op(odometer->effects, cut).count > 0;
}

static bool enumerate(Search *search, Odometer *odometer)
{
    uint64_t repeats = 0;
    for (Seq cut = search->first_cut; cut <= search->last_cut; cut++) {
        const bool offers_all =
            search->tells_times_apart || cut == search->first_cut ||
            (search->changes_promises && search->changes_promises(search->context, cut));
        do {
            decide_all(odometer, cut);
            const bool is_new = (offers_all || !has_lost_last_op(odometer, cut)) &&
                                search_offer(search, cut, loss_set_keep_rest(odometer->set));
            repeats = is_new ? 0
                             : repeats + (odometer->depth > 0) +
                                   odometer->set->pending->len / PENDING_PER_REPEAT;
            if (search->is_stopped || (repeats > PATIENCE && search->budget != STATES_ALL))
                return false;
        } while (advance(odometer));
    }
    return true;
}

bool search_exhaustively(Search *search)
{
    g_autoptr(GArray) choices = ARRAY_NEW(Choice);
    g_autoptr(GHashTable) outlooks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) final_attributes = g_hash_table_new(NULL, NULL);
    Odometer odometer = {.set = search->set,
                         .effects = search->plan->effects,
                         .cursor = cursor_new(search->plan->trace),
                         .choices = choices,
                         .outlooks = outlooks,
                         .final_attributes = final_attributes};
    const bool is_complete = enumerate(search, &odometer);
    cursor_clear(&odometer.cursor);
    return is_complete;
}
