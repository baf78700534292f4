/* --check-wal: the rules of a pg_wal directory, judged against what the trace promised. It needs no
 * server and parses no WAL record. */
/* Each rule returns how it is broken, or NULL. */
#include "crashgen/check/registry.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "crashgen/check/wal_decision.h"
#include "util/array.h"

typedef struct {
    Checker checker;
    const Trace *trace;
    WalPromises *promises;
} WalRules;

static const Inode *file_named(const Tree *tree, Ino dir, const char *name)
{
    const Inode *inode = tree_inode(tree, tree_lookup(tree, dir, name));
    return inode && S_ISREG(inode->mode) ? inode : NULL;
}

/* NULL if the segment had no synced write by the cut. */
static const SegmentWrite *last_synced(const Segment *segment, Seq cut)
{
    const SegmentWrite *writes = (const SegmentWrite *)(void *)segment->writes->data;
    guint low = 0;
    for (guint high = segment->writes->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (writes[middle].seq <= cut)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0)
        if (writes[low].synced_at <= cut)
            return &writes[low];
    return NULL;
}

static char *describe_lost(const WalRules *rules, const Segment *segment, const SegmentWrite *write,
                           const char *what)
{
    const Op *op = trace_op(rules->trace, write->seq);
    return g_strdup_printf("segment %s %s\nyet operation %d wrote its bytes %" PRIu64 " to %" PRIu64
                           ", and operation %d (%s) made them durable\n",
                           segment->name, what, write->seq, op->offset, op_range(op).to - 1,
                           write->synced_at,
                           op_kind_name(trace_op(rules->trace, write->synced_at)->kind));
}

/* Going back from the cut, each byte must match a write no older than its last synced one. */
static const SegmentWrite *broken_in_block(const WalRules *rules, const Segment *segment, Seq cut,
                                           const Inode *file, Range block)
{
    static const uint8_t zeros[BLOCK_BYTES];
    uint8_t buffer[BLOCK_BYTES];
    bool is_matched[BLOCK_BYTES] = {false};
    const uint8_t *found = extents_view(file->content, block, buffer);
    for (guint i = segment->writes->len; i-- > 0;) {
        const SegmentWrite *write = &g_array_index(segment->writes, SegmentWrite, i);
        if (write->high <= block.from)
            break;
        const Op *op = trace_op(rules->trace, write->seq);
        const Range part = range_overlap(block, op_range(op));
        if (write->seq > cut || range_is_empty(part))
            continue;
        const uint8_t *written = op_bytes_at(op, part.from) ?: zeros;
        const uint64_t skipped = part.from - block.from, length = part.to - part.from;
        if (length == block.to - block.from && part.to <= file->size &&
            memcmp(written, found, length) == 0)
            return NULL;
        for (uint64_t at = 0; at < length; at++) {
            is_matched[skipped + at] |=
                part.from + at < file->size && written[at] == found[skipped + at];
            if (!is_matched[skipped + at] && write->synced_at <= cut)
                return write;
        }
    }
    return NULL;
}

static char *check_segment_bytes(const WalRules *rules, const State *state, const Edge *entry)
{
    const Segment *segment = wal_segment_at(rules->promises, entry->name, state->cut);
    const SegmentWrite *synced = segment ? last_synced(segment, state->cut) : NULL;
    if (!synced)
        return NULL;
    const Inode *file = file_named(&state->tree, wal_directory(&state->tree), entry->name);
    if (!file)
        return describe_lost(rules, segment, synced, "is missing");
    /* Where it equals the intact file, it has the latest write's bytes. */
    g_autoptr(GArray) suspects =
        extents_diff(tree_inode(&state->intact, entry->ino)->content, file->content);
    ARRAY_PUSH(suspects, Range, file->size, MAX_FILE_SIZE);
    ARRAY_EACH (const Range, range, suspects)
        for (uint64_t at = range->from, end = MIN(range->to, synced->high); at < end;
             at += BLOCK_BYTES) {
            const SegmentWrite *write = broken_in_block(rules, segment, state->cut, file,
                                                        (Range){at, MIN(at + BLOCK_BYTES, end)});
            if (write)
                return describe_lost(rules, segment, write, "lacks WAL that was synced");
        }
    return NULL;
}

static char *check_segment_size(const WalRules *rules, const State *state, const Edge *entry)
{
    const uint64_t size = tree_inode(&state->tree, entry->ino)->size;
    return size < rules->promises->segment_size
               ? g_strdup_printf("segment %s has %" PRIu64 " of its %" PRIu64 " bytes\n",
                                 entry->name, size, rules->promises->segment_size)
               : NULL;
}

static char *check_segment_status(const WalRules *rules, const State *state, const Edge *entry)
{
    const Segment *segment = wal_segment_at(rules->promises, entry->name, state->cut);
    if (!segment || segment->done_durable_at > state->cut)
        return NULL;
    g_autofree char *done = g_strconcat(entry->name, ".done", NULL);
    if (tree_lookup(&state->tree, wal_status_directory(&state->tree), done))
        return NULL;
    return g_strdup_printf("segment %s is there, but not its .done, which had been durable\n"
                           "so it would be archived again\n",
                           entry->name);
}

static char *check_awaited(const State *state, const Segment *segment)
{
    if (!segment || MAX(segment->ready_at, segment->named_at) > state->cut ||
        segment->done_at <= state->cut ||
        file_named(&state->tree, wal_directory(&state->tree), segment->name))
        return NULL;
    return g_strdup_printf("segment %s is gone\nyet its .ready never became .done\n",
                           segment->name);
}

static char *check_segment_archived(const WalRules *rules, const State *state, const Edge *entry)
{
    return check_awaited(state, wal_segment_at(rules->promises, entry->name, state->cut));
}

static const struct {
    const char *kind;
    char *(*check)(const WalRules *rules, const State *state, const Edge *entry);
    bool is_about_intact; /* about the segments that should be there, not those that are */
    Harm harm;
} rules_in_order[] = {
    {.kind = "lost-wal", .check = check_segment_bytes, .is_about_intact = true, .harm = HARM_LOST},
    {.kind = "short-segment", .check = check_segment_size, .harm = HARM_UNUSABLE},
    {.kind = "lost-status", .check = check_segment_status, .harm = HARM_UNUSABLE},
    {.kind = "unarchived",
     .check = check_segment_archived,
     .is_about_intact = true,
     .harm = HARM_LOST},
};

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    const WalRules *rules = (WalRules *)checker;
    for (size_t i = 0; i < G_N_ELEMENTS(rules_in_order); i++) {
        const Tree *tree = rules_in_order[i].is_about_intact ? &state->intact : &state->tree;
        MAP_EACH (Edge, entry, tree_inode(tree, wal_directory(tree))->entries) {
            char *breach = wal_is_segment_name(entry.item->name)
                               ? rules_in_order[i].check(rules, state, entry.item)
                               : NULL;
            if (breach) {
                *verdict = (Verdict){.kind = rules_in_order[i].kind,
                                     .output = breach,
                                     .harm = rules_in_order[i].harm};
                return true;
            }
        }
    }
    char *breach = NULL;
    for (guint i = 0; !breach && i < rules->promises->dropped->len; i++)
        breach = check_awaited(state, rules->promises->dropped->pdata[i]);
    *verdict = (Verdict){.kind = breach ? "unarchived" : NULL, .output = breach, .harm = HARM_LOST};
    return true;
}

static Hash promises_at(const Checker *checker, Seq cut)
{
    return ((const WalRules *)checker)->promises->in_force[cut];
}

const WalPromises *wal_rules_promises(const Checker *rules)
{
    return ((const WalRules *)rules)->promises;
}

static bool decide(Checker *checker, Search *search)
{
    return wal_decide(checker, ((WalRules *)checker)->promises, search);
}

static bool validate(const Checker *checker, GError **error)
{
    const WalRules *rules = (const WalRules *)checker;
    const WalPromises *promises = rules->promises;
    if (promises->writes && !promises->synced_writes)
        return fail(
            error,
            "--check-wal: no write to a WAL segment was ever synced, so nothing was promised and a "
            "pass would prove nothing. Is fsync off?");
    return promises->writes || promises->renamings ||
           fail(error, "--check-wal: the workload changed no WAL segment or status file, so a pass "
                       "would prove nothing");
}

static void wal_rules_free(Checker *checker)
{
    wal_promises_free(((WalRules *)checker)->promises);
    g_free(checker);
}

Checker *wal_rules_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    WalPromises *promises = wal_promises_new(plan, error);
    if (!promises)
        return NULL;
    WalRules *rules = g_new(WalRules, 1);
    *rules = (WalRules){.checker = {.check = check,
                                    .promises = promises_at,
                                    .decide = decide,
                                    .validate = validate,
                                    .free = wal_rules_free,
                                    .is_quick = true},
                        .trace = plan->trace,
                        .promises = promises};
    return &rules->checker;
}
