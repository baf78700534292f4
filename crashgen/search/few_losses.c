/* Every state in which exactly so many operations are lost or torn of their own accord. Those are
 * its *roots*; what they drag along is not counted.
 *
 * Roots are chosen in trace order, so each is an operation that those before it have left open. */
#include "crashgen/search/odometer.h"
#include "crashgen/search/offers.h"
#include "util/array.h"

typedef struct {
    Search *search;
    uint32_t count;
    Odometer odometer;
    Cursor cursor;
    GArray *roots;      /* of Seq: the operations that can be one at this cut */
    GArray *parts;      /* of EffectId: those of one root that there is a choice about */
    GHashTable *needed; /* the unchanged effects that a pending one needs */
    LossesCovered covered;
} Sweep;

/* Looking up the files of this many effects costs about as much as building a state. */
enum { PENDING_PER_LOOKUPS = 64 };

static void spend(Search *search, uint64_t effort)
{
    search->effort += effort;
    search->is_stopped |= search->most_effort && search->effort > search->most_effort;
}

/* Nothing shows of a file without a name, unless another loss gives it one or a journal ties it to
 * the rest. */
static bool is_unseen(Sweep *sweep, EffectId id)
{
    const Plan *plan = sweep->search->plan;
    const Ino ino = effect_op(plan->effects, id)->ino;
    return sweep->count == 1 && ino != INO_ROOT && !effect_is_name(effect_at(plan->effects, id)) &&
           !plan->order &&
           !tree_inode(cursor_seek(&sweep->cursor, sweep->search->set->cut), ino)->name_count;
}

static void list_roots(Sweep *sweep, Seq cut)
{
    LossSet *set = sweep->search->set;
    const Effects *effects = set->plan->effects;
    g_array_set_size(sweep->roots, 0);
    g_hash_table_remove_all(sweep->needed);
    if (!sweep->count)
        return;
    loss_set_begin(set, cut);
    spend(sweep->search, set->pending->len / PENDING_PER_LOOKUPS);
    ARRAY_EACH (const EffectId, id, set->pending) {
        const Seq seq = effect_at(effects, *id)->seq;
        const EffectList needs = effect_needs(effects, *id);
        for (uint32_t i = 0; i < needs.count; i++)
            if (effect_at(effects, needs.ids[i])->is_unchanged)
                g_hash_table_add(sweep->needed, GUINT_TO_POINTER(needs.ids[i]));
        if ((!sweep->roots->len || ARRAY_LAST(sweep->roots, Seq) != seq) && !is_unseen(sweep, *id))
            g_array_append_val(sweep->roots, seq);
    }
}

/* Data equal to what was there matters through what it drags along, or after a lost truncate. */
static bool can_matter(const Sweep *sweep, EffectId id, bool is_first_root)
{
    const Plan *plan = sweep->search->plan;
    const Effect *effect = effect_at(plan->effects, id);
    return !effect->is_unchanged || (!is_first_root && !effect->is_fresh) ||
           plan_order(plan, id) != ORDER_FREE ||
           (plan->written_at && plan->written_at[id] != SEQ_NEVER) ||
           g_hash_table_contains(sweep->needed, GUINT_TO_POINTER(id));
}

/* One part alone, or all before one, or all from one on. */
static void tear_simply(Sweep *sweep)
{
    enum { ONE_PART, HEAD, TAIL, WAYS };
    const guint count = sweep->parts->len;
    const uint64_t way = odometer_choose(&sweep->odometer, WAYS);
    const guint at = (guint)odometer_choose(&sweep->odometer, count);
    for (guint i = way == HEAD ? 0 : at; i < (way == TAIL ? count : at + 1); i++)
        loss_set_lose(sweep->search->set,
                      (Loss){.effect = g_array_index(sweep->parts, EffectId, i)});
    loss_set_settle(sweep->search->set);
}

/* False if this run of the odometer loses nothing of it. */
static bool damage(Sweep *sweep, Seq root, bool is_first_root)
{
    LossSet *set = sweep->search->set;
    double ways = 1;
    g_array_set_size(sweep->parts, 0);
    EFFECTS_OF_OP (id, set->plan->effects, root) {
        if (set->fates[id] != FATE_OPEN || !can_matter(sweep, id, is_first_root))
            continue;
        g_array_append_val(sweep->parts, id);
        /* Parts that are tied to each other add ways, and do not multiply them. */
        const bool is_tied =
            plan_order(set->plan, id) & (ORDER_HOLDS_PREVIOUS | ORDER_NEEDS_PREVIOUS);
        const double own = 2 + (double)plan_stop_count(set->plan, id);
        ways = is_tied && own == 2 ? ways + 1 : ways * own;
    }
    if (ways > MOST_TEARS) {
        sweep->covered.too_large = sweep->covered.too_large ?: root;
        tear_simply(sweep);
        return true;
    }
    bool has_loss = false;
    for (guint i = sweep->parts->len; i-- > 0;) {
        const EffectId id = g_array_index(sweep->parts, EffectId, i);
        odometer_decide(&sweep->odometer, set, id);
        has_loss |= set->fates[id] != FATE_KEPT;
    }
    return has_loss;
}

static bool choose_losses(Sweep *sweep)
{
    guint next = 0;
    for (uint32_t left = sweep->count; left > 0; left--) {
        next += (guint)odometer_choose(&sweep->odometer, sweep->roots->len - next - (left - 1));
        if (!damage(sweep, g_array_index(sweep->roots, Seq, next++), left == sweep->count))
            return false;
    }
    return true;
}

/* Such a sync only takes states away from those of the cut before. */
static bool adds_no_state(const Search *search, Seq cut)
{
    const Plan *plan = search->plan;
    return !search_needs_whole_cut(search, cut) && op_is_sync(trace_op(plan->trace, cut)) &&
           !effects_of_op(plan->effects, cut).count && !plan->logged_at &&
           !plan->effects->is_dropped;
}

static void sweep_cut(Sweep *sweep, Seq cut)
{
    Search *search = sweep->search;
    do {
        loss_set_begin_after(search->set, sweep->count ? 0 : cut, cut);
        spend(search, search->set->pending->len / PENDING_PER_STATE);
        const bool is_state = choose_losses(sweep);
        sweep->covered.has_states |= is_state;
        if (is_state && !search_repeats_last_cut(search)) {
            spend(search, 1);
            search_offer(search, cut, loss_set_keep_rest(search->set));
        }
    } while (!search->is_stopped && odometer_advance(&sweep->odometer));
}

LossesCovered search_losses(Search *search, uint32_t count)
{
    g_autoptr(LossSet) set = search->set = loss_set_new(search->plan);
    g_autoptr(GArray) roots = ARRAY_NEW(Seq);
    g_autoptr(GArray) parts = ARRAY_NEW(EffectId);
    g_autoptr(GHashTable) needed = g_hash_table_new(NULL, NULL);
    Sweep sweep = {.search = search,
                   .count = count,
                   .odometer = odometer_new(),
                   .cursor = cursor_new(search->plan->trace),
                   .roots = roots,
                   .parts = parts,
                   .needed = needed};
    search->last_cut = search->last_cut ?: search->plan->trace->last;
    for (Seq cut = search->first_cut; cut <= search->last_cut && !search->is_stopped; cut++) {
        if (adds_no_state(search, cut))
            continue;
        list_roots(&sweep, cut);
        if (roots->len >= count)
            sweep_cut(&sweep, cut);
    }
    odometer_clear(&sweep.odometer);
    cursor_clear(&sweep.cursor);
    sweep.covered.is_finished = !search->is_stopped;
    return sweep.covered;
}
