#include "crashgen/triage/findings.h"

#include "crashgen/triage/shrink.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/text.h"

enum { MAX_PROBES = 200 };

/* A set of losses that is known to lead to a finding. */
typedef struct {
    GArray *marks; /* of uint32_t, each once */
    Finding *finding;
} Pattern;

struct Findings {
    GHashTable *by_cause;
    GHashTable *by_smallest; /* other losses can give the same state: they join its finding */
    GHashTable *probed;
    GArray *patterns;
};

static void finding_free(void *finding)
{
    g_free(((Finding *)finding)->summary);
    g_free(finding);
}

Findings *findings_new(void)
{
    Findings *findings = g_new(Findings, 1);
    *findings = (Findings){hash_table_new(finding_free), hash_table_new(NULL), hash_table_new(NULL),
                           ARRAY_NEW(Pattern)};
    return findings;
}

void findings_free(Findings *findings)
{
    ARRAY_EACH (Pattern, pattern, findings->patterns)
        g_array_unref(pattern->marks);
    g_array_unref(findings->patterns);
    g_hash_table_unref(findings->probed);
    g_hash_table_unref(findings->by_smallest);
    g_hash_table_unref(findings->by_cause);
    g_free(findings);
}

/* The call site, if that is known. Otherwise: one sync mends every kind of change to a file's
 * content, so they share a mark. It goes by the file's name at the cut, since a temporary name may
 * be random. */
static uint32_t mark_of(const Trace *trace, const Op *op, const Tree *intact)
{
    if (trace_stack(trace, op))
        return (uint32_t)hash_text(trace_stack(trace, op));
    if (op_is_name(op) || op->kind == OP_CHMOD || op->kind == OP_CHOWN)
        return op->shape;
    g_autofree char *path = tree_path(intact, op->ino);
    g_autofree char *folded = path ? text_fold_numbers(path) : NULL;
    return folded ? (uint32_t)hash_text(folded) : op->shape >> OP_KIND_BITS;
}

/* The set of the operations' marks. */
static GHashTable *marks_of(const Trace *trace, const Tree *intact, const GArray *ops)
{
    GHashTable *marks = g_hash_table_new(NULL, NULL);
    const Op *last = NULL;
    ARRAY_EACH (const Seq, seq, ops) {
        const Op *op = trace_op(trace, *seq);
        if (!last || last->ino != op->ino || last->shape != op->shape || last->site != op->site)
            g_hash_table_add(marks, GUINT_TO_POINTER(mark_of(trace, op, intact)));
        last = op;
    }
    return marks;
}

uint64_t failure_size(const GArray *lost_ops, Seq cut)
{
    return lost_ops->len
               ? (uint64_t)lost_ops->len << 32 | (uint32_t)(cut - g_array_index(lost_ops, Seq, 0))
               : 0;
}

static const Pattern *match(const Findings *findings, GHashTable *marks, const char *kind)
{
    ARRAY_EACH (const Pattern, pattern, findings->patterns) {
        bool is_match = strcmp(pattern->finding->kind, kind) == 0;
        ARRAY_EACH (const uint32_t, mark, pattern->marks)
            is_match = is_match && g_hash_table_contains(marks, GUINT_TO_POINTER(*mark));
        if (is_match)
            return pattern;
    }
    return NULL;
}

static void add_mark(gpointer mark, gpointer unused, gpointer sum)
{
    *(Hash *)sum += HASH_OF(GPOINTER_TO_UINT(mark));
}

/* Whether to ask if a known cause hides another in a state with these marks. */
static bool is_worth_probing(Findings *findings, const Pattern *pattern, GHashTable *marks)
{
    Hash mixture = pattern->finding->cause;
    g_hash_table_foreach(marks, add_mark, &mixture);
    return g_hash_table_size(marks) > pattern->marks->len &&
           g_hash_table_size(findings->probed) < MAX_PROBES &&
           g_hash_table_add(findings->probed, hash_key(mixture));
}

static bool fails_without(Shrinker *shrinker, const Pattern *pattern, const GArray *ops)
{
    g_autoptr(GArray) explained = ARRAY_NEW(Seq);
    ARRAY_EACH (const Seq, seq, ops) {
        const uint32_t own =
            mark_of(shrinker->evaluator->plan->trace,
                    trace_op(shrinker->evaluator->plan->trace, *seq), &shrinker->smallest->intact);
        ARRAY_EACH (const uint32_t, mark, pattern->marks)
            if (*mark == own)
                g_array_append_val(explained, *seq);
    }
    return shrink_by_restoring(shrinker, (const Seq *)(void *)explained->data, explained->len);
}

/* NULL if no known cause explains the failure. The shrinker then has a state to go on from. */
static Finding *find_known(Findings *findings, Shrinker *shrinker, Seq cut, GArray *losses)
{
    Evaluator *evaluator = shrinker->evaluator;
    g_autoptr(GArray) ops = losses_ops(evaluator->plan->effects, losses);
    g_autoptr(GHashTable) marks =
        marks_of(evaluator->plan->trace, cursor_seek(&evaluator->cursor, cut), ops);
    const Pattern *pattern = match(findings, marks, shrinker->kind);
    if (pattern && failure_size(ops, cut) < pattern->finding->size)
        pattern = NULL; /* it makes a better example */
    if (pattern && !is_worth_probing(findings, pattern, marks))
        return pattern->finding;
    if (!shrinker->smallest)
        shrinker->smallest = evaluator_build(evaluator, cut, g_array_ref(losses));
    if (pattern && fails_without(shrinker, pattern, ops))
        return find_known(findings, shrinker, cut, shrinker->smallest->losses);
    return pattern ? pattern->finding : NULL;
}

static void append_mark(gpointer mark, gpointer unused, gpointer marks)
{
    ARRAY_PUSH(marks, uint32_t, GPOINTER_TO_UINT(mark));
}

static GArray *root_marks(LossSet *set, const State *state)
{
    g_autoptr(GArray) roots = losses_roots(set, state);
    g_autoptr(GHashTable) distinct = marks_of(set->plan->trace, &state->intact, roots);
    GArray *marks = ARRAY_NEW(uint32_t);
    g_hash_table_foreach(distinct, append_mark, marks);
    return marks;
}

static Hash cause_of(const Trace *trace, const State *state, const GArray *marks, const char *kind)
{
    if (!state->losses->len)
        return HASH_OF(hash_text(kind),
                       state->cut ? mark_of(trace, trace_op(trace, state->cut), &state->intact) : 0,
                       0);
    Hash cause = 0;
    ARRAY_EACH (const uint32_t, mark, marks)
        cause += HASH_OF(hash_text(kind), *mark);
    return cause;
}

static char *summarize(Evaluator *evaluator, const State *state, guint lost_count)
{
    if (!lost_count && !state->cut)
        return g_strdup("the starting state fails, with nothing lost");
    const Seq seq =
        lost_count
            ? effect_at(evaluator->plan->effects, g_array_index(state->losses, Loss, 0).effect)->seq
            : state->cut;
    g_autofree char *op = op_describe(&evaluator->cursor, seq);
    if (lost_count > 1)
        return g_strdup_printf("lost %s, and %u more operation%s", op, lost_count - 1,
                               plural(lost_count - 1));
    return g_strdup_printf(lost_count ? "lost %s" : "cut after %s, with nothing lost", op);
}

/* Takes over `state`. */
static Finding *enter(Findings *findings, Evaluator *evaluator, State *state, GArray *marks,
                      const char *kind, State **smallest)
{
    g_autoptr(State) shrunk = state;
    const Hash cause = cause_of(evaluator->plan->trace, shrunk, marks, kind);
    Finding *finding = g_hash_table_lookup(findings->by_smallest, &shrunk->digest)
                           ?: g_hash_table_lookup(findings->by_cause, &cause);
    if (!finding) {
        finding = g_memdup2(&(Finding){.cause = cause, .kind = kind, .size = UINT64_MAX},
                            sizeof *finding);
        g_hash_table_insert(findings->by_cause, hash_key(cause), finding);
    }
    if (marks->len)
        ARRAY_PUSH(findings->patterns, Pattern, g_array_ref(marks), finding);
    g_autoptr(GArray) ops = losses_ops(evaluator->plan->effects, shrunk->losses);
    if (failure_size(ops, shrunk->cut) < finding->size) {
        finding->size = failure_size(ops, shrunk->cut);
        g_free(finding->summary);
        finding->summary = summarize(evaluator, shrunk, ops->len);
        g_hash_table_insert(findings->by_smallest, hash_key(shrunk->digest), finding);
        *smallest = g_steal_pointer(&shrunk);
    }
    return finding;
}

Finding *findings_place(Findings *findings, Evaluator *evaluator, LossSet *set, Seq cut,
                        GArray *losses, const char *kind, State **smallest, GError **error)
{
    Shrinker shrinker = {evaluator, set, kind, NULL, NULL};
    Finding *finding = find_known(findings, &shrinker, cut, losses);
    g_autoptr(GArray) marks = NULL;
    if (!finding) {
        shrink_losses(&shrinker);
        marks = root_marks(set, shrinker.smallest);
        shrink_to_prefix(&shrinker);
    }
    g_autoptr(State) shrunk = shrinker.smallest;
    if (shrinker.error && !interrupt_signal()) {
        g_propagate_error(error, shrinker.error);
        return NULL;
    }
    g_clear_error(&shrinker.error);
    return finding ?: enter(findings, evaluator, g_steal_pointer(&shrunk), marks, kind, smallest);
}

Finding *findings_place_real(Findings *findings, Evaluator *evaluator, LossSet *set, Seq cut,
                             GArray *losses, const char *kind, State **smallest)
{
    g_autoptr(GArray) ops = losses_ops(evaluator->plan->effects, losses);
    g_autoptr(GHashTable) all_marks =
        marks_of(evaluator->plan->trace, cursor_seek(&evaluator->cursor, cut), ops);
    const Pattern *pattern = match(findings, all_marks, kind);
    if (pattern)
        return pattern->finding;
    Shrinker shrinker = {evaluator, set, kind, evaluator_build(evaluator, cut, g_array_ref(losses)),
                         NULL};
    shrink_losses(&shrinker);
    g_clear_error(&shrinker.error); /* the cause is then merely less sharp */
    g_autoptr(GArray) marks = root_marks(set, shrinker.smallest);
    return enter(findings, evaluator, shrinker.smallest, marks, kind, smallest);
}
