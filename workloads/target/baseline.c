#include "workloads/target/baseline.h"

#include "crashgen/postgres/sweep.h"
#include "results/store/comparison.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/interrupt.h"

enum { CUTS_PER_LOSS = 32 };

static bool are_alike(const Cause *a, const Cause *b)
{
    if (strcmp(a->symptom, b->symptom) != 0)
        return false;
    GHashTableIter each;
    gpointer pattern;
    for (g_hash_table_iter_init(&each, a->losses); g_hash_table_iter_next(&each, &pattern, NULL);)
        if (g_hash_table_contains(b->losses, pattern))
            return true;
    return !g_hash_table_size(a->losses) && !g_hash_table_size(b->losses);
}

static bool is_among(const Cause *cause, const GArray *causes)
{
    ARRAY_EACH (const Cause, other, causes)
        if (are_alike(cause, other))
            return true;
    return false;
}

/* The operations that one of the causes would lose. */
static GArray *find_suspects(const Plan *plan, const GPtrArray *causes)
{
    GArray *suspects = ARRAY_NEW(Seq);
    g_auto(Cursor) cursor = cursor_new(plan->trace);
    for (Seq seq = 1; seq <= plan->trace->last; seq++) {
        if (plan_op_durable_at(plan, seq) <= seq)
            continue;
        g_auto(OpPaths) paths = op_paths(&cursor, seq);
        g_autofree char *pattern = loss_pattern(op_kind_name(trace_op(plan->trace, seq)->kind),
                                                paths.path, paths.new_path);
        bool is_suspect = false;
        for (guint i = 0; i < causes->len; i++)
            is_suspect |= g_hash_table_contains(((const Cause *)causes->pdata[i])->losses, pattern);
        if (is_suspect)
            g_array_append_val(suspects, seq);
    }
    return suspects;
}

/* The last of the cuts first, and then ever finer steps between. */
static Seq spread_cut(Seq first, Seq last, uint32_t turn)
{
    double back = 0;
    for (double step = 0.5; turn; turn /= 2, step /= 2)
        back += turn % 2 * step;
    return last - (Seq)(back * (last - first + 1));
}

/* False once the search is to stop. */
static bool offer(Search *search, LossSet *set)
{
    return offer_chosen(search, set->cut, loss_set_keep_rest(set));
}

typedef enum { LOSE_IT, LOSE_ITS_START, LOSE_ALL_SUSPECTS, WAYS } Way;

static bool offer_loss(Search *search, LossSet *set, const GArray *suspects, Seq seq, Seq cut)
{
    bool goes_on = true;
    for (Way way = 0; goes_on && way < WAYS; way++) {
        loss_set_begin(set, cut);
        if (way == LOSE_ITS_START)
            loss_set_lose(set, (Loss){.effect = effects_of_op(search->plan->effects, seq).first});
        ARRAY_EACH (const Seq, other, suspects)
            if ((way == LOSE_IT && *other == seq) || (way == LOSE_ALL_SUSPECTS && *other <= cut))
                loss_set_lose_op(set, *other);
        goes_on = offer(search, set);
    }
    return goes_on;
}

static void look_for_causes(Search *search, const void *context)
{
    const GPtrArray *causes = context;
    const Plan *plan = search->plan;
    g_autoptr(GArray) suspects = find_suspects(plan, causes);
    g_autoptr(LossSet) set = loss_set_new(plan);
    bool goes_on = true, needs_no_loss = false;
    for (uint32_t turn = 0; goes_on && turn < CUTS_PER_LOSS; turn++)
        for (guint i = 0; goes_on && i < suspects->len; i++) {
            const Seq seq = g_array_index(suspects, Seq, i);
            const Seq last = MIN(plan_op_durable_at(plan, seq) - 1, plan->trace->last);
            goes_on = offer_loss(search, set, suspects, seq, spread_cut(seq, last, turn));
        }
    for (guint i = 0; i < causes->len; i++)
        needs_no_loss |= !g_hash_table_size(((const Cause *)causes->pdata[i])->losses);
    for (uint32_t turn = 0; goes_on && needs_no_loss && turn < 2 * (uint32_t)plan->trace->last;
         turn++) {
        loss_set_begin(set, spread_cut(0, plan->trace->last, turn));
        goes_on = offer(search, set);
    }
    search->budget = 0; /* the first campaign has had its sample */
}

/* Under --cuts, the checker is not asked for states. */
static bool search_for_causes(const Source *source, SourceRequest *request, GError **error)
{
    look_for_causes(&request->search, source->context);
    return false;
}

/* On this side, for the other's causes that it lacks. Adds what it finds to `own`. */
static bool take_second_look(Results *results, Side *side, GArray *own, const GArray *others,
                             GError **error)
{
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    ARRAY_EACH (Cause, cause, others)
        if (!is_among(cause, own))
            g_ptr_array_add(lacking, cause);
    if (!lacking->len || interrupt_signal())
        return true;
    CampaignOptions options = side->options;
    options.seed++;
    options.shard = options.shards = 1;
    if (!options.source.observes) {
        options.checker.aim = look_for_causes;
        options.source.run = search_for_causes;
        options.checker.aim_context = options.source.context = lacking;
    }
    CampaignRow row;
    if (!results_run_campaign(results, &options, side->traces, &row, error))
        return false;
    side->second_look = row.id;
    return results_note(results, row.id, "look", "second", error) &&
           results_add_causes(results, row.id, own, error);
}

bool compare_with_baseline(Results *results, Side *baseline, Side *build, Difference *difference,
                           GError **error)
{
    g_autoptr(GArray) old = causes_new();
    g_autoptr(GArray) new = causes_new();
    if (!results_add_causes(results, baseline->campaign, old, error) ||
        !results_add_causes(results, build->campaign, new, error) ||
        !take_second_look(results, build, new, old, error))
        return false;
    ARRAY_EACH (const Cause, cause, old)
        difference->mended += !is_among(cause, new);
    if (!take_second_look(results, baseline, old, new, error))
        return false;
    for (guint i = 0; i < new->len && !interrupt_signal(); i++) {
        const Cause *cause = &g_array_index(new, Cause, i);
        const bool is_new = !is_among(cause, old);
        difference->added += is_new;
        if (!results_mark_novelty(results, cause->id, is_new, error))
            return false;
    }
    return true;
}
