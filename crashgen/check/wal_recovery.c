/* For the built-in WAL: the --check-wal rules, then a recovery compared with the acks. Those are
 * "commit END" and "redo LSN", as the simulator writes them.
 *
 * The decision rests on that of the rules. Where no state breaks lost-wal, each byte that was
 * synced under a segment's name is there in every state, as that write or a later one left it. So
 * if a recovery that reads only bytes on which those writes agree finds every commit, the recovery
 * of every state at that cut does. */
#include <inttypes.h>

#include "crashgen/check/registry.h"
#include "crashgen/check/wal_decision.h"
#include "crashgen/check/wal_log.h"
#include "util/array.h"

typedef struct {
    Checker checker;
    Checker *rules;
    uint64_t segment_size;
    Lsn start;
} WalRecovery;

typedef struct {
    const State *state;
    const WalPromises *promises; /* if it may read only what they assure; else NULL */
    GHashTable *ends;            /* of the records that were read back */
} Recovery;

/* Whether all of the range was synced with these bytes, and has had no others since. */
static bool is_assured(const Recovery *recovery, const char *name, Range range,
                       const uint8_t *bytes)
{
    const State *state = recovery->state;
    const Segment *segment = wal_segment_at(recovery->promises, name, state->cut);
    g_auto(Intervals) unsynced = NULL;
    intervals_set(&unsynced, range, true);
    for (guint i = segment ? segment->writes->len : 0; unsynced && i-- > 0;) {
        const SegmentWrite *write = &g_array_index(segment->writes, SegmentWrite, i);
        const Op *op = trace_op(state->trace, write->seq);
        const Range part = range_overlap(intervals_hull(unsynced), op_range(op));
        if (write->seq > state->cut || range_is_empty(part))
            continue;
        const uint8_t *found = bytes + (part.from - range.from);
        if (op->data ? memcmp(found, op_bytes_at(op, part.from), part.to - part.from) != 0
                     : !bytes_are_zero(found, part.to - part.from))
            return false;
        if (write->synced_at <= state->cut)
            intervals_set(&unsynced, part, false);
    }
    return !unsynced;
}

static bool read_segment(void *context, const char *name, uint64_t offset, void *bytes,
                         size_t length)
{
    const Recovery *recovery = context;
    const Tree *tree = &recovery->state->tree;
    const Range range = {offset, offset + length};
    const Inode *file = tree_inode(tree, tree_lookup(tree, INO_ROOT, name));
    if (!file || offset + length > file->size)
        return false;
    memmove(bytes, extents_view(file->content, range, bytes), length);
    return !recovery->promises || is_assured(recovery, name, range, bytes);
}

static void note_record(void *context, Lsn end, const void *payload, size_t length)
{
    g_hash_table_add(((Recovery *)context)->ends, GSIZE_TO_POINTER(end));
}

/* What is wrong, or NULL. */
static char *recover_and_compare(const WalRecovery *self, const State *state,
                                 const WalPromises *promises)
{
    g_autofree char *acks = inode_text(tree_inode(&state->tree, INO_ACKS));
    const char *checkpoint = g_strrstr(acks, "redo ");
    const Lsn redo =
        checkpoint ? g_ascii_strtoull(checkpoint + strlen("redo "), NULL, 10) : self->start;
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    const Lsn end = wal_recover(self->segment_size, 0, redo, read_segment, note_record,
                                &(Recovery){state, promises, ends});
    for (char *at = acks; (at = strstr(at, "commit "));) {
        const Lsn commit = g_ascii_strtoull(at + strlen("commit "), &at, 10);
        if (commit > redo && !g_hash_table_contains(ends, GSIZE_TO_POINTER(commit)))
            return g_strdup_printf(
                "recovery stops at %" PRIu64 " in %s, without the acknowledged commit %" PRIu64
                "\n",
                end, wal_name(self->segment_size, "", end / self->segment_size, "").text, commit);
    }
    return NULL;
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    const WalRecovery *self = (WalRecovery *)checker;
    if (!self->rules->check(self->rules, state, freshness, verdict, error))
        return false;
    g_autofree char *loss = recover_and_compare(self, state, NULL);
    if (loss) {
        g_autofree char *by_rules = verdict->output;
        *verdict = (Verdict){.kind = verdict->kind ?: "lost-commit",
                             .output = g_strconcat(by_rules ?: "", loss, NULL),
                             .harm = verdict->kind ? verdict->harm : HARM_LOST};
    }
    return true;
}

/* Takes over `losses`. True if the state fails. */
static bool offer_if_failing(const WalRecovery *self, Search *search, Cursor *cursor, Seq cut,
                             GArray *losses)
{
    g_autoptr(State) state = state_new(search->plan->effects, cursor, cut, losses);
    g_autofree char *loss = recover_and_compare(self, state, NULL);
    if (loss)
        wal_offer(search, state);
    return loss != NULL;
}

/* Whether what recovery must find, or what it can be sure of, may be otherwise for the worse. */
static bool bears_on_recovery(const Op *op)
{
    if (op_is_name(op))
        return wal_is_segment_name(op->name ?: "") || wal_is_segment_name(op->new_name ?: "");
    return !op_is_sync(op);
}

static bool decide(Checker *checker, Search *search)
{
    const WalRecovery *self = (WalRecovery *)checker;
    const Plan *plan = search->plan;
    if (!self->rules->decide(self->rules, search))
        return false;
    g_auto(Cursor) cursor = cursor_new(plan->trace);
    for (Seq cut = MAX(search->first_cut, 1); cut <= plan->trace->last; cut++) {
        if (!bears_on_recovery(trace_op(plan->trace, cut)))
            continue;
        g_autoptr(State) intact = state_new(plan->effects, &cursor, cut, ARRAY_NEW(Loss));
        g_autofree char *doubt = recover_and_compare(self, intact, wal_rules_promises(self->rules));
        if (!doubt)
            continue;
        g_autoptr(LossSet) set = loss_set_new(plan);
        loss_set_begin(set, cut);
        return (offer_if_failing(self, search, &cursor, cut, ARRAY_NEW(Loss)) ||
                offer_if_failing(self, search, &cursor, cut, loss_set_lose_rest(set))) &&
               !search->is_stopped;
    }
    return true;
}

static Hash promises_at(const Checker *checker, Seq cut)
{
    return checker_promises(((const WalRecovery *)checker)->rules, cut);
}

static void wal_recovery_free(Checker *checker)
{
    checker_free(((WalRecovery *)checker)->rules);
    g_free(checker);
}

Checker *wal_recovery_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    const Tree *start = trace_start(plan->trace);
    uint64_t size = 0, count = 0;
    MAP_EACH (Edge, entry, tree_inode(start, INO_ROOT)->entries)
        if (wal_is_segment_name(entry.item->name)) {
            size = tree_inode(start, entry.item->ino)->size;
            count++;
        }
    if (size < WAL_MIN_SEGMENT || size > WAL_MAX_SEGMENT) {
        error_set(error, 0, "this is not a trace of the built-in WAL");
        return NULL;
    }
    Checker *rules = wal_rules_new(spec, plan, error);
    if (!rules)
        return NULL;
    const bool is_picked = strcmp(plan->trace->workload, WAL_PICKED_SCHEDULE) == 0;
    WalRecovery *self = g_new(WalRecovery, 1);
    *self = (WalRecovery){.checker = {.check = check,
                                      .promises = promises_at,
                                      .decide = is_picked ? decide : NULL,
                                      .free = wal_recovery_free,
                                      .is_quick = true},
                          .rules = rules,
                          .segment_size = size,
                          .start = count * size};
    return &self->checker;
}
