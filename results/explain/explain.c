#include "results/explain/explain.h"

#include <inttypes.h>

#include "crashgen/model/durability.h"
#include "crashgen/sampling/allowance.h"
#include "crashgen/triage/shrink.h"
#include "results/explain/interleaving.h"
#include "results/explain/remedy.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/text.h"

enum {
    SHOWN_FRAMES = 3,
    SHOWN_ACKS = 3,
    SHOWN_LOSSES = 3,
    SHOWN_DIFFERENCES = 5,
    SHOWN_OUTPUT = 8,
    SHOWN_TARGET_OUTPUT = 20,
    LINE_LIMIT = 400
};

typedef struct {
    Reconstruction *rebuilt;
    const Trace *trace;
    const State *state;
    GArray *paragraphs;
    bool is_full;
} Explainer;

static void begin(Explainer *explainer, const char *title)
{
    ARRAY_PUSH(explainer->paragraphs, Paragraph, title, g_ptr_array_new_with_free_func(g_free));
}

G_GNUC_PRINTF(2, 3) static void say(Explainer *explainer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(ARRAY_LAST(explainer->paragraphs, Paragraph).lines,
                    text_escape(line, -1, ESCAPE_ONE_LINE));
}

static void say_op(Explainer *explainer, const char *before, Seq seq, const char *after)
{
    g_autofree char *op = op_describe(&explainer->rebuilt->cursor, seq);
    g_autofree char *actor = op_describe_actor(trace_op(explainer->trace, seq));
    say(explainer, "%s#%d %s, by %s%s", before, seq, op, actor, after);
}

static void say_site(Explainer *explainer, Seq seq)
{
    const char *stack = trace_stack(explainer->trace, trace_op(explainer->trace, seq));
    g_autofree char *site = stack ? stack_describe(stack, SHOWN_FRAMES) : NULL;
    if (site)
        say(explainer, "  at %s", site);
}

static const char *describe_harm(const char *harm)
{
    static const char *const meanings[][2] = {
        {"lost", "what had been acknowledged is not there"},
        {"damaged", "what had been acknowledged is damaged"},
        {"unusable", "the state is refused, whatever was acknowledged"},
        {"before-acks", "it fails before the first ack"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (strcmp(harm, meanings[i][0]) == 0)
            return meanings[i][1];
    return harm;
}

static void explain_outcome(Explainer *explainer)
{
    const StoredOutcome *outcome = explainer->rebuilt->outcome;
    begin(explainer, "Outcome");
    say(explainer, "%" PRId64 " %s%s%s under %s, in campaign %" PRId64, outcome->id,
        outcome->kind ? "fails (" : "passes", outcome->kind ?: "", outcome->kind ? ")" : "",
        outcome->model, outcome->campaign);
    if (outcome->finding == outcome->id)
        say(explainer, "the example of %" PRId64 " failing state%s with this symptom and cause",
            outcome->finding_states, plural((uint64_t)outcome->finding_states));
    else if (outcome->finding)
        say(explainer,
            "one of %" PRId64 " with this symptom and cause; their example is outcome %" PRId64,
            outcome->finding_states, outcome->finding);
    if (outcome->symptom) {
        begin(explainer, "Symptom");
        say(explainer, "%s", outcome->symptom);
    }
    if (outcome->harm && outcome->finding == outcome->id) {
        begin(explainer, "Harm");
        say(explainer, "%s%s", describe_harm(outcome->harm),
            outcome->confirmed == CONFIRMED_UNTRIED
                ? ""
                : (outcome->confirmed ? "; confirmed on the kernel"
                                      : "; not confirmed on the kernel"));
    }
    begin(explainer, "Workload");
    say(explainer, "%.*s%s%s", LINE_LIMIT, outcome->workload, outcome->policy ? ", " : "",
        outcome->policy ?: "");
}

static void explain_cut(Explainer *explainer)
{
    const bool is_again = explainer->rebuilt->parent;
    begin(explainer, is_again ? "Next cut" : "Cut");
    if (is_again)
        say(explainer, "the checker recovers from that state (outcome %" PRId64 "), and",
            explainer->rebuilt->parent->outcome->id);
    const Seq killed = explainer->trace->killed_after;
    if (killed && explainer->state->cut > killed)
        say_op(explainer, "the workload is killed after ", killed, "; the checker recovers, and");
    if (explainer->state->cut)
        say_op(explainer, "the power fails after ", explainer->state->cut, "");
    else
        say(explainer, "the power fails before the first operation");
}

static void explain_promises(Explainer *explainer, const GArray *roots)
{
    const Ino victim =
        roots->len ? trace_op(explainer->trace, g_array_index(roots, Seq, 0))->ino : INO_NONE;
    Seq shown[SHOWN_ACKS], sync = 0;
    uint64_t acks = 0;
    for (Seq seq = explainer->state->cut; seq > 0; seq--) {
        const Op *op = trace_op(explainer->trace, seq);
        if (op->kind == OP_ACK && acks++ < SHOWN_ACKS)
            shown[acks - 1] = seq;
        if (!sync && op_is_sync(op) && op->ino == victim)
            sync = seq;
    }
    begin(explainer, "Promised");
    if (sync) {
        say_op(explainer, "", sync,
               effects_drops(explainer->rebuilt->effects, sync) ? ", is taken out"
                                                                : ", had returned");
        say_site(explainer, sync);
    }
    if (acks > SHOWN_ACKS)
        say(explainer, "%" PRIu64 " earlier ack%s, then", acks - SHOWN_ACKS,
            plural(acks - SHOWN_ACKS));
    for (uint64_t i = MIN(acks, (uint64_t)SHOWN_ACKS); i-- > 0;)
        say_op(explainer, "", shown[i], "");
    if (acks)
        say_site(explainer, shown[0]);
    if (!acks && !sync)
        say(explainer, "nothing was acknowledged before the cut");
}

/* Which part of the operation is lost, unless all of it is. */
static char *describe_extent(const Effects *effects, const Loss *first, const Loss *end)
{
    const Effect *effect = effect_at(effects, first->effect);
    const uint32_t parts = effects_of_op(effects, effect->seq).count;
    if (effect->part == PART_TIMES)
        return g_strdup(parts ? " (only its time: the file has the one from before)" : "");
    uint64_t bytes = 0;
    const Loss *size = NULL, *loss = first;
    for (; loss < end && effect_at(effects, loss->effect)->seq == effect->seq; loss++) {
        const Effect *part = effect_at(effects, loss->effect);
        if (part->part == PART_TIMES)
            break;
        if (effect_is_size(part))
            size = loss;
        else
            bytes += part->range.to - part->range.from;
    }
    if (loss - first == parts && !(size && size->stopped_at))
        return g_strdup("");
    if (effect->part == PART_OLD_NAME)
        return g_strdup(" (in part: the old name stays too)");
    return g_strdup_printf(" (torn: %" PRIu64 " bytes are lost, %s)", bytes,
                           !size
                               ? "the size is kept"
                               : (size->stopped_at ? "the size stops short" : "and the new size"));
}

/* The sync that came in time, but failed or was taken out. False if there is none. */
static bool explain_voided_sync(Explainer *explainer, EffectId lost)
{
    const Reconstruction *rebuilt = explainer->rebuilt;
    const Effect *effect = effect_at(rebuilt->effects, lost);
    if (rebuilt->baseline && rebuilt->baseline->durable_at[lost] <= explainer->state->cut) {
        say_op(explainer, "  it needs ", rebuilt->baseline->durable_at[lost],
               ", which is taken out");
        return true;
    }
    for (Seq seq = effect->seq + 1; effect->part == PART_DATA && seq <= explainer->state->cut;
         seq++) {
        const Op *op = trace_op(explainer->trace, seq);
        if (op_class(op) == OP_CLASS_FAILED_SYNC && failed_sync_meets(rebuilt->effects, op, lost)) {
            say_op(explainer, "  dropped by ", seq, "");
            say(explainer, "  after that, no sync makes it durable unless it is written again");
            return true;
        }
    }
    return false;
}

static void explain_loss(Explainer *explainer, Seq seq)
{
    const Plan *plan = explainer->rebuilt->plan;
    const GArray *losses = explainer->state->losses;
    const Loss *loss = &g_array_index(losses, Loss, 0), *end = loss + losses->len;
    while (effect_at(plan->effects, loss->effect)->seq != seq)
        loss++;
    g_autofree char *extent = describe_extent(plan->effects, loss, end);
    g_autofree char *remedy = remedy_for(plan, explainer->state, loss->effect);
    say_op(explainer, "", seq, extent);
    say_site(explainer, seq);
    if (explain_voided_sync(explainer, loss->effect))
        return;
    say(explainer, "  would be durable after %s", remedy);
    if (plan->durable_at[loss->effect] == SEQ_NEVER)
        say(explainer, "  nothing in the rest of the trace makes it durable");
    else
        say_op(explainer, "  too late: ", plan->durable_at[loss->effect], "");
}

static void explain_losses(Explainer *explainer, const GArray *roots)
{
    g_autoptr(GArray) ops = losses_ops(explainer->rebuilt->effects, explainer->state->losses);
    const guint shown = explainer->is_full ? roots->len : MIN(roots->len, (guint)SHOWN_LOSSES);
    begin(explainer, "Lost");
    if (explainer->state->patch)
        say(explainer, "(a real crash image; what it lost is inferred from what it holds)");
    else if (!ops->len)
        say(explainer,
            "nothing: the program itself passes through this state, and no sync can help");
    for (guint i = 0; i < shown; i++)
        explain_loss(explainer, g_array_index(roots, Seq, i));
    if (losses_are_stale(explainer->state->losses))
        say(explainer, "data that never arrived reads as stale bytes, as --garbage allows");
    if (ops->len > shown)
        say(explainer, "and %u more%s, listed in the view `lost`", ops->len - shown,
            roots->len == shown ? " that cannot persist without it" : "");
    ARRAY_EACH (const Gap, gap, explainer->trace->gaps)
        say(explainer, "(%s)", gap->sentence);
}

/* The trace is of a disk, so no call of the program is in it. */
static void explain_disk_losses(Explainer *explainer, const GArray *roots)
{
    begin(explainer, "Lost");
    say(explainer, "all that %s had not yet written to the disk%s",
        explainer->rebuilt->source.filesystem,
        roots->len ? ", and of the writes since its last flush:" : "");
    for (guint i = 0; i < roots->len && (explainer->is_full || i < SHOWN_LOSSES); i++)
        say_op(explainer, "", g_array_index(roots, Seq, i), ", or a part of it");
}

static void add_name(GString **list, const char *name)
{
    *list = *list ? g_string_append(g_string_append(*list, ", "), name) : g_string_new(name);
}

static void explain_models(Explainer *explainer)
{
    static const char *const headings[] = {[ALLOWS_STATE] = "allowed by",
                                           [ALLOWS_NOT] = "not by",
                                           [ALLOWS_WITH_MORE] =
                                               "only with later operations lost too by"};
    Reconstruction *rebuilt = explainer->rebuilt;
    g_autoptr(Digester) digester = digester_new();
    GString *names[G_N_ELEMENTS(headings)] = {NULL};
    for (const Model *model = all_models; model->name; model++) {

        const Allowance allowance =
            model == rebuilt->plan->model && !rebuilt->source.observes
                ? ALLOWS_STATE
                : model_allows(model, rebuilt->effects, &rebuilt->cursor, digester, rebuilt->state);
        add_name(&names[allowance], model->name);
    }
    if (rebuilt->source.observes)
        add_name(&names[ALLOWS_STATE], rebuilt->source.name);
    begin(explainer, "Models");
    for (size_t i = G_N_ELEMENTS(headings); i-- > 0;)
        if (names[i]) {
            say(explainer, "%s %s", headings[i], names[i]->str);
            g_string_free(names[i], true);
        }
}

static void explain_interleaving(Explainer *explainer, Seq lost)
{
    g_autoptr(GPtrArray) lines =
        interleaving_lines(&explainer->rebuilt->cursor, lost, explainer->state->cut);
    if (lines->len)
        begin(explainer, "Story");
    for (guint i = 0; i < lines->len; i++)
        say(explainer, "%s", (const char *)lines->pdata[i]);
}

static void say_some(Explainer *explainer, char **lines, guint count, guint limit)
{
    /* The end of a program's output tends to say the most. */
    for (guint i = 0; i < count; i++)
        if (explainer->is_full)
            say(explainer, "%s", g_strdelimit(lines[i], "\t", ' '));
        else if (count <= limit || i < limit / 4 || i > count - limit + limit / 4)
            say(explainer, "%.*s", LINE_LIMIT, g_strdelimit(lines[i], "\t", ' '));
        else if (i == limit / 4)
            say(explainer, "[%u more lines; --full has all]", count - limit + 1);
}

static GPtrArray *find_telling_lines(const Reconstruction *rebuilt)
{
    const StoredOutcome *outcome = rebuilt->outcome;
    g_autoptr(SymptomReader) reader = symptom_reader_new(
        reconstruction_first(rebuilt)->outcome->trace, DETAIL_ALL_LINES, outcome->noise);
    for (guint i = 0; i < outcome->passing_outputs->len; i++)
        symptom_reader_add_pass(reader, outcome->passing_outputs->pdata[i]);
    return symptom_telling_lines(reader, outcome->output, SHOWN_OUTPUT - 1);
}

static void say_telling(Explainer *explainer, const GPtrArray *telling, guint count)
{
    say_some(explainer, (char **)telling->pdata, telling->len, SHOWN_OUTPUT);
    say(explainer, "[the %u of %u lines that best tell it from a pass; --full has all]",
        telling->len, count);
}

static void explain_output(Explainer *explainer)
{
    const StoredOutcome *outcome = explainer->rebuilt->outcome;
    g_auto(GStrv) lines = g_strsplit(g_strstrip(outcome->output), "\n", -1);
    const guint count = g_strv_length(lines);
    const bool must_choose = outcome->kind && !explainer->is_full && count > SHOWN_OUTPUT;
    g_autoptr(GPtrArray) telling = must_choose ? find_telling_lines(explainer->rebuilt) : NULL;
    /* Of a run that hung, the end says how far it got. */
    if (!telling || !telling->len || strcmp(outcome->kind, "timeout") == 0) {
        say_some(explainer, lines, count, SHOWN_OUTPUT);
        return;
    }
    say_telling(explainer, telling, count);
}

/* It is a sentence, and then a short diff or a long log. */
static void explain_target_output(Explainer *explainer)
{
    const StoredOutcome *outcome = explainer->rebuilt->outcome;
    g_auto(GStrv) lines = g_strsplit(g_strstrip(outcome->output), "\n", -1);
    const guint count = g_strv_length(lines);
    if (explainer->is_full || count <= SHOWN_TARGET_OUTPUT) {
        say_some(explainer, lines, count, count);
        return;
    }
    g_autoptr(GPtrArray) telling = find_telling_lines(explainer->rebuilt);
    if (!telling->len || strcmp(telling->pdata[0], lines[0]) != 0)
        g_ptr_array_insert(telling, 0, g_strdup(lines[0]));
    say_telling(explainer, telling, count);
}

static void explain_verdict(Explainer *explainer, const char *results_path)
{
    const StoredOutcome *outcome = explainer->rebuilt->outcome;
    g_autoptr(GPtrArray) differences =
        tree_describe_diff(&explainer->state->intact, &explainer->state->tree);
    begin(explainer, "State");
    say(explainer, differences->len ? "against the intact directory at the cut:"
                                    : "the same as the intact directory at the cut");
    say_some(explainer, (char **)differences->pdata, differences->len, SHOWN_DIFFERENCES);
    begin(explainer, "Checker");
    if (strcmp(outcome->checker, "command") == 0)
        say(explainer, "$ %.*s", LINE_LIMIT, outcome->argument ?: "");
    else
        say(explainer, "built in: %s", outcome->checker);
    if (strcmp(outcome->checker, "target") == 0)
        explain_target_output(explainer);
    else
        explain_output(explainer);
    begin(explainer, "Repro");
    g_autofree char *db = results_db_option(results_path);
    say(explainer, "powercut repro %" PRId64 "%s", outcome->id, db);
}

static void paragraph_clear(void *paragraph)
{
    g_ptr_array_unref(((Paragraph *)paragraph)->lines);
}

static void explain_cuts(Reconstruction *rebuilt, GArray *paragraphs, bool is_full, bool is_last)
{
    if (rebuilt->parent)
        explain_cuts(rebuilt->parent, paragraphs, is_full, false);
    Explainer explainer = {.rebuilt = rebuilt,
                           .trace = rebuilt->outcome->trace,
                           .state = rebuilt->state,
                           .paragraphs = paragraphs,
                           .is_full = is_full};
    g_autoptr(LossSet) set = loss_set_new(rebuilt->plan);
    g_autoptr(GArray) roots = losses_roots(set, rebuilt->state);
    explain_cut(&explainer);
    if (!rebuilt->parent)
        explain_promises(&explainer, roots);
    if (rebuilt->source.crashes_disk) {
        explain_disk_losses(&explainer, roots);
        return;
    }
    if (is_last || roots->len)
        explain_losses(&explainer, roots);
    if (is_last && roots->len)
        explain_interleaving(&explainer, g_array_index(roots, Seq, 0));
}

GArray *explain(Reconstruction *rebuilt, const char *results_path, bool is_full)
{
    Explainer explainer = {.rebuilt = rebuilt,
                           .trace = rebuilt->outcome->trace,
                           .state = rebuilt->state,
                           .paragraphs = ARRAY_NEW(Paragraph),
                           .is_full = is_full};
    g_array_set_clear_func(explainer.paragraphs, paragraph_clear);
    explain_outcome(&explainer);
    explain_cuts(rebuilt, explainer.paragraphs, is_full, true);
    if (!rebuilt->source.crashes_disk)
        explain_models(&explainer);
    explain_verdict(&explainer, results_path);
    return explainer.paragraphs;
}
