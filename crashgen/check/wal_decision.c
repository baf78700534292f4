/* Each rule is about one segment name: which file has it, what that file holds, and whether its
 * .done is there. So the states that matter to a name are few.
 *
 * - Which cuts. Pending effects only become durable as the trace goes on, so a cut can show
 *   something new only if its operation bears on the name or its file, adds a promise about them,
 *   or frees an effect from the journal's order. Of the writes and syncs of a file, which are most
 *   of a WAL, none does as long as the file's name and size are durable and every sync does what
 *   it promises.
 * - Which states. Every fate of the pending operations on the name, its .done and their
 * directories, and with each the loss of all that the file can then lose. That leaves the least
 * size and the oldest bytes, and later bytes are all acceptable. Where that does not hold (another
 * file has the name, or a truncate, a hole or a promised write is pending), every fate of the
 * file's effects is tried, and if those are too many the question is left open. */
#include "crashgen/check/wal_decision.h"

#include "crashgen/search/odometer.h"
#include "util/array.h"

enum {
    MOST_STATES_PER_VISIT = 4096,
    WITNESSES_PER_CAUSE = 3,
    PASSES_OFFERED = 100, /* so that the results show what was looked at */
};

typedef struct {
    char name[SEGMENT_NAME_LENGTH + 1];
    GArray *names;       /* of EffectId: those on it and on its status files */
    Seq name_durable_at; /* of those on the name itself */
    Seq all_durable_at;
    Seq visited_at;
    bool has_failed;
} Watch;

typedef struct {
    GPtrArray *watches; /* of the names that it has, or may have in a state */
    Seq plain_from;     /* the cut from which on its size is durable, and its promised writes are */
    bool is_irregular;  /* it was cut, punched, or written under another name */
} File;

typedef struct {
    Checker *rules;
    const WalPromises *promises;
    Search *search;
    const Plan *plan;
    LossSet *set;
    Cursor cursor;
    GHashTable *watches;  /* by name */
    GPtrArray *unsettled; /* those of which something is pending, or that a file has */
    GArray *directories;  /* of EffectId: those on the names of the two directories */
    Seq directories_durable_at;
    File *files;             /* by inode */
    const Segment **writers; /* by Seq: whose write it is */
    Seq *promised_at;        /* by Seq of such a write */
    GHashTable *causes;      /* how many witnesses each has had */
    unsigned passes;
    bool is_open;
} Decider;

static void watch_free(void *watch)
{
    g_array_unref(((Watch *)watch)->names);
    g_free(watch);
}

static Ino file_with_name(const Tree *tree, const Watch *watch)
{
    return tree_lookup(tree, wal_directory(tree), watch->name);
}

void wal_offer(Search *search, const State *state)
{
    const Offer answer = search->offer(search->context, state->cut, g_array_ref(state->losses));
    search->is_stopped |= answer == OFFER_STOP;
    search->budget -= answer == OFFER_NEW && search->budget != STATES_ALL;
}

static uint32_t origin_of(const Trace *trace, Seq seq)
{
    const Op *op = seq ? trace_op(trace, seq) : &(Op){0};
    return (uint32_t)HASH_OF(op->shape, op->site, hash_text(op->actor ?: ""));
}

/* Takes over `losses`. True if the state fails. */
static bool try_state(Decider *self, GArray *losses)
{
    const Plan *plan = self->plan;
    g_autoptr(State) state = state_new(plan->effects, &self->cursor, self->set->cut, losses);
    g_auto(Verdict) verdict = {0};
    self->rules->check(self->rules, state, CHECK_AFRESH, &verdict, NULL);
    if (!verdict.kind) {
        if (self->passes++ < PASSES_OFFERED && self->search->budget > PASSES_OFFERED)
            wal_offer(self->search, state);
        return false;
    }
    const Seq first_lost = state_first_lost(plan->effects, state);
    gpointer cause =
        GUINT_TO_POINTER(HASH_OF(hash_text(verdict.kind), origin_of(plan->trace, first_lost),
                                 origin_of(plan->trace, state->cut)));
    const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(self->causes, cause));
    g_hash_table_insert(self->causes, cause, GUINT_TO_POINTER(count + 1));
    if (count < WITNESSES_PER_CAUSE)
        wal_offer(self->search, state);
    return true;
}

static bool try_set(Decider *self)
{
    GArray *losses = loss_set_keep_rest(self->set);
    g_autoptr(GArray) stale = g_array_copy(losses);
    return try_state(self, losses) ||
           (losses_make_stale(self->plan->effects, stale) && try_state(self, g_array_ref(stale)));
}

static bool is_plain(const Decider *self, EffectId id)
{
    const Effect *effect = effect_at(self->plan->effects, id);
    return effect->part != PART_TRUNCATE && effect->part != PART_HOLE &&
           !(effect->part == PART_DATA && self->writers[effect->seq] &&
             self->promised_at[effect->seq] <= self->set->cut);
}

/* With the names decided. False if the file need not be gone through effect by effect. */
static bool damage_file(Decider *self, const Watch *watch, Odometer *odometer, bool tries_all)
{
    LossSet *set = self->set;
    const Effects *effects = self->plan->effects;
    g_autoptr(State) state = state_new(effects, &self->cursor, set->cut, loss_set_keep_rest(set));
    const Ino ino = file_with_name(&state->tree, watch);
    if (!ino)
        return false;
    const Ino intact = file_with_name(&state->intact, watch);
    g_autoptr(GArray) open = ARRAY_NEW(EffectId);
    bool is_intricate = (intact && ino != intact) || self->files[ino].is_irregular;
    ARRAY_EACH (const EffectId, id, set->pending) {
        const Part part = effect_at(effects, *id)->part;
        if (set->fates[*id] != FATE_OPEN || effect_op(effects, *id)->ino != ino ||
            effect_is_name(effect_at(effects, *id)) || part == PART_ATTRIBUTE)
            continue;
        g_array_append_val(open, *id);
        is_intricate |= !is_plain(self, *id);
    }
    for (guint i = open->len; i-- > 0;) {
        const EffectId id = g_array_index(open, EffectId, i);
        if (tries_all && is_intricate)
            odometer_decide(odometer, set, id);
        else
            loss_set_lose(set, (Loss){.effect = id});
    }
    return is_intricate && open->len;
}

static void decide_names(Decider *self, const GArray *names, Odometer *odometer)
{
    for (guint i = names->len; i-- > 0;)
        odometer_decide(odometer, self->set, g_array_index(names, EffectId, i));
}

/* True if none of the states failed, and some file needs a closer look. */
static bool try_fates(Decider *self, Watch *watch, Seq cut, bool tries_all)
{
    g_auto(Odometer) odometer = odometer_new();
    bool has_failed = false, is_intricate = false;
    unsigned count = 0;
    do {
        loss_set_begin(self->set, cut);
        decide_names(self, watch->names, &odometer);
        decide_names(self, self->directories, &odometer);
        is_intricate |= damage_file(self, watch, &odometer, tries_all);
        has_failed |= try_set(self);
    } while (++count < MOST_STATES_PER_VISIT && !self->search->is_stopped &&
             !(has_failed && tries_all) && odometer_advance(&odometer));
    self->is_open |= count == MOST_STATES_PER_VISIT;
    watch->has_failed |= has_failed;
    return is_intricate && !has_failed;
}

static void visit(Decider *self, Watch *watch, Seq cut)
{
    self->is_open |= !plan_has_cut(self->plan, cut);
    if (watch->visited_at == cut || cut < self->search->first_cut || self->is_open ||
        self->search->is_stopped)
        return;
    watch->visited_at = cut;
    if (try_fates(self, watch, cut, false) && !watch->has_failed)
        try_fates(self, watch, cut, true);
}

/* NULL unless the name is a segment's, or one of its status files'. */
static Watch *watch_for(Decider *self, const char *name)
{
    Watch fresh = {.visited_at = -1};
    g_strlcpy(fresh.name, name ?: "", sizeof fresh.name);
    if (!wal_is_segment_name(fresh.name))
        return NULL;
    Watch *watch = g_hash_table_lookup(self->watches, fresh.name);
    if (!watch) {
        fresh.names = ARRAY_NEW(EffectId);
        watch = g_memdup2(&fresh, sizeof fresh);
        g_hash_table_insert(self->watches, watch->name, watch);
    }
    return watch;
}

static void add_once(GPtrArray *watches, Watch *watch)
{
    if (!g_ptr_array_find(watches, watch, NULL))
        g_ptr_array_add(watches, watch);
}

static void watch_file(Decider *self, Ino ino, Watch *watch)
{
    File *file = &self->files[ino];
    file->watches = file->watches ?: g_ptr_array_new();
    add_once(file->watches, watch);
}

static void visit_unsettled(Decider *self, Seq cut)
{
    for (guint i = self->unsettled->len; i-- > 0;) {
        Watch *watch = self->unsettled->pdata[i];
        const Ino ino = file_with_name(cursor_seek(&self->cursor, cut), watch);
        if (watch->all_durable_at <= cut && self->directories_durable_at <= cut &&
            self->files[ino].plain_from <= cut && !self->files[ino].is_irregular)
            g_ptr_array_remove_index_fast(self->unsettled, i);
        else if (!watch->has_failed)
            visit(self, watch, cut);
    }
}

static bool is_directory_name(const char *name)
{
    return g_strcmp0(name, "pg_wal") == 0 || g_strcmp0(name, "archive_status") == 0;
}

static void meet_directory(Decider *self, const Op *op, Seq seq)
{
    /* What comes along with a directory that is moved or linked to is not followed. */
    self->is_open |= (op->kind != OP_MKDIR && op->kind != OP_RMDIR) || op->volume != INO_ROOT;
    EFFECTS_OF_OP (id, self->plan->effects, seq)
        g_array_append_val(self->directories, id);
    self->directories_durable_at =
        MAX(self->directories_durable_at, plan_op_durable_at(self->plan, seq));
    GHashTableIter each;
    Watch *watch;
    for (g_hash_table_iter_init(&each, self->watches);
         g_hash_table_iter_next(&each, NULL, (gpointer *)&watch);) {
        add_once(self->unsettled, watch);
        visit(self, watch, seq);
    }
}

static void meet_name(Decider *self, const Op *op, Seq seq)
{
    const char *names[] = {op->name, op_has_new_name(op) ? op->new_name : NULL};
    const Seq durable_at = plan_op_durable_at(self->plan, seq);
    Watch *watches[] = {watch_for(self, names[0]), watch_for(self, names[1])};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        Watch *watch = watches[i];
        if (!watch)
            continue;
        const bool is_own = wal_is_segment_name(names[i]);
        if (is_own || g_str_has_suffix(names[i], ".done")) {
            EFFECTS_OF_OP (id, self->plan->effects, seq)
                g_array_append_val(watch->names, id);
            watch->all_durable_at = MAX(watch->all_durable_at, durable_at);
        }
        add_once(self->unsettled, watch);
        if (!is_own)
            continue;
        watch->name_durable_at = MAX(watch->name_durable_at, durable_at);
        watch_file(self, op->ino, watch);
        if (op->replaced)
            watch_file(self, op->replaced, watch);
    }
    if (is_directory_name(names[0]) || is_directory_name(names[1]))
        meet_directory(self, op, seq);
    for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
        if (watches[i])
            visit(self, watches[i], seq);
}

/* A change of its content, or a sync. */
static void meet_file(Decider *self, const Op *op, Seq seq)
{
    File *file = &self->files[op->ino];
    bool is_cut = false;
    EFFECTS_OF_OP (id, self->plan->effects, seq) {
        const Part part = effect_at(self->plan->effects, id)->part;
        const Seq durable_at = self->plan->durable_at[id];
        if (part != PART_DATA || (self->writers[seq] && durable_at > self->promised_at[seq]))
            file->plain_from = MAX(file->plain_from, durable_at);
        is_cut |= part == PART_TRUNCATE || part == PART_HOLE ||
                  (part == PART_DATA && op->kind != OP_WRITE);
    }
    for (guint i = file->watches ? file->watches->len : 0; i-- > 0;) {
        Watch *watch = file->watches->pdata[i];
        const Ino intact = file_with_name(cursor_seek(&self->cursor, seq), watch);
        const bool is_name_pending =
            MAX(watch->name_durable_at, self->directories_durable_at) > seq;
        if (intact != op->ino && !is_name_pending) {
            g_ptr_array_remove_index_fast(file->watches, i);
            continue;
        }
        const Segment *segment = wal_segment_at(self->promises, watch->name, seq);
        file->is_irregular |=
            is_cut || (op->kind == OP_WRITE && intact && self->writers[seq] != segment);
        if (file->plain_from < seq && !file->is_irregular &&
            !(intact && is_name_pending && op_is_sync(op)))
            continue;
        add_once(self->unsettled, watch);
        if (!watch->has_failed || is_cut)
            visit(self, watch, seq);
    }
}

static void meet_start(Decider *self)
{
    const Tree *start = trace_start(self->plan->trace);
    MAP_EACH (Edge, entry, tree_inode(start, wal_directory(start))->entries)
        if (wal_is_segment_name(entry.item->name))
            watch_file(self, entry.item->ino, watch_for(self, entry.item->name));
    loss_set_begin(self->set, 0);
    if (!self->search->first_cut)
        try_set(self);
}

/* The cuts at which something changes for names that their operation does not mention. */
static bool *find_turns(Decider *self)
{
    const Plan *plan = self->plan;
    const Seq last = plan->trace->last;
    bool *is_turn = g_new0(bool, last + 1);
    for (EffectId id = 0; plan->logged_at && id < effects_count(plan->effects); id++) {
        const Seq freed_at = MIN(plan->logged_at[id], plan->durable_at[id]);
        if (freed_at <= last && plan_order(plan, id) != ORDER_FREE)
            is_turn[freed_at] = true;
    }
    GHashTableIter each;
    const Segment *segment;
    for (g_hash_table_iter_init(&each, self->promises->by_name);
         g_hash_table_iter_next(&each, NULL, (gpointer *)&segment);)
        for (; segment; segment = segment->earlier) {
            if (segment->done_durable_at <= last)
                is_turn[segment->done_durable_at] = true;
            ARRAY_EACH (const SegmentWrite, write, segment->writes) {
                self->writers[write->seq] = segment;
                self->promised_at[write->seq] = write->synced_at;
            }
        }
    return is_turn;
}

bool wal_decide(Checker *rules, const WalPromises *promises, Search *search)
{
    const Trace *trace = search->plan->trace;
    g_autoptr(LossSet) set = loss_set_new(search->plan);
    g_autoptr(GHashTable) watches =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watch_free);
    g_autoptr(GPtrArray) unsettled = g_ptr_array_new();
    g_autoptr(GArray) directories = ARRAY_NEW(EffectId);
    g_autofree File *files = g_new0(File, trace->last_ino + 1);
    g_autofree const Segment **writers = g_new0(const Segment *, trace->last + 1);
    g_autofree Seq *promised_at = g_new0(Seq, trace->last + 1);
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    Decider self = {.rules = rules,
                    .promises = promises,
                    .search = search,
                    .plan = search->plan,
                    .set = set,
                    .cursor = cursor_new(trace),
                    .watches = watches,
                    .unsettled = unsettled,
                    .directories = directories,
                    .files = files,
                    .writers = writers,
                    .promised_at = promised_at,
                    .causes = causes};
    g_autofree bool *is_turn = find_turns(&self);
    meet_start(&self);
    for (Seq seq = 1; seq <= trace->last && !self.is_open && !search->is_stopped; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op_is_name(op))
            meet_name(&self, op, seq);
        else if (op_class(op) == OP_CLASS_CONTENT || op_is_sync(op))
            meet_file(&self, op, seq);
        if (is_turn[seq] || op_syncs_all(op))
            visit_unsettled(&self, seq);
    }
    for (Ino ino = 0; ino <= trace->last_ino; ino++)
        g_clear_pointer(&files[ino].watches, g_ptr_array_unref);
    cursor_clear(&self.cursor);
    return !self.is_open && !search->is_stopped;
}
