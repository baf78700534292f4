#include "crashgen/sampling/sampling.h"

#include "crashgen/sampling/stages.h"
#include "util/array.h"

/* A batch is visited in trace order, since the cursor moves forward cheaply. Batches start small,
 * so that the likeliest states come first even if time runs out, unless a pass through the trace
 * costs more than the checks of a small batch. */
enum {
    FIRST_BATCH = 8,
    SMALLEST_SURVEY = 64,
    LARGEST_BATCH = 4096,
    OPS_PER_CANDIDATE = 1000,
    REPEAT_RATIO = 8
};

enum { LIGHT_LOSSES = 8192, BASE_ALLOWANCE = 2 * 1000 * 1000, ALLOWANCE_PER_EFFECT = 4 };

/* A state costs what it loses. Where a program leaves very much unsynced, the states that lose most
 * of it are much alike, so only as many are built as keep the search linear in the trace. */
static bool has_allowance(const Search *search)
{
    return search->heavy_losses <=
           BASE_ALLOWANCE + (uint64_t)ALLOWANCE_PER_EFFECT * effects_count(search->plan->effects);
}

static bool is_too_costly(Search *search, const GArray *losses)
{
    if (losses->len <= LIGHT_LOSSES)
        return false;
    search->heavy_losses += losses->len;
    return !has_allowance(search);
}

Seq search_horizon(const Search *search, Seq cut)
{
    enum { NEAR = 16 * 1000, NEAREST = LIGHT_LOSSES / 4, FAR_ONE_IN = 16 };
    if (!has_allowance(search))
        return MAX(cut - NEAREST, 0);
    return cut > NEAR && search_below(search, FAR_ONE_IN) ? cut - NEAR : 0;
}

static int by_cut(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Candidate *)a)->cut, ((const Candidate *)b)->cut);
}

void search_stage(Search *search, const Stage *stage, void *context, uint64_t quota)
{
    g_autoptr(GArray) batch = ARRAY_NEW(Candidate);
    uint64_t tried = 0, found = 0;
    quota = MIN(quota, search->budget);
    const uint64_t first_size =
        CLAMP(search->plan->trace->last / OPS_PER_CANDIDATE, FIRST_BATCH, LARGEST_BATCH);
    for (uint64_t size = first_size; quota && !search->is_stopped;
         size = MIN(2 * size, LARGEST_BATCH)) {
        g_array_set_size(batch, 0);
        for (Candidate next; batch->len < MIN(size, quota) && stage->next(context, &next);)
            g_array_append_val(batch, next);
        if (!batch->len)
            return;
        g_array_sort(batch, by_cut);
        ARRAY_EACH (Candidate, candidate, batch) {
            if (candidate->is_single)
                loss_set_begin_at(search->set, candidate->kept + 1, candidate->cut);
            else
                loss_set_begin_after(search->set, candidate->kept, candidate->cut);
            GArray *losses = stage->realize(context, candidate);
            if (losses && is_too_costly(search, losses))
                g_clear_pointer(&losses, g_array_unref);
            const bool is_new = losses && search_offer(search, candidate->cut, losses);
            if (search->is_stopped)
                return;
            tried += losses != NULL;
            found += is_new;
            quota -= is_new;
        }
        /* A stage that mostly repeats itself has run dry. */
        if (tried < (stage->ends_when_repetitive ? SMALLEST_SURVEY : LARGEST_BATCH))
            continue;
        if (found * (stage->ends_when_repetitive ? REPEAT_RATIO : REPEAT_RATIO * REPEAT_RATIO) <
            tried)
            return;
        tried = found = 0;
    }
}

enum { MOST_AIMED = 20 * 1000 };

static uint64_t a_few(uint64_t budget)
{
    return MIN(budget / 8 + 1, 16);
}

static uint64_t eighth(uint64_t budget)
{
    return MIN(budget / 8, MOST_AIMED);
}

static uint64_t fifth(uint64_t budget)
{
    return MIN(budget / 5, MOST_AIMED);
}

static uint64_t third(uint64_t budget)
{
    return MIN(budget / 3, MOST_AIMED);
}

static uint64_t half(uint64_t budget)
{
    return budget - budget / 2;
}

static uint64_t quarter(uint64_t budget)
{
    return half(budget) / 2 + 1;
}

static uint64_t three_quarters(uint64_t budget)
{
    return budget - budget / 4;
}

static uint64_t all(uint64_t budget)
{
    return budget;
}

/* Each may take its share of the budget that those before it have left. */
static const struct {
    StageRunner *run;
    uint64_t (*share)(uint64_t budget);
} stages[] = {
    {.run = search_last_times, .share = a_few}, /* on top of the budget */
    {.run = search_lapses, .share = fifth},
    {.run = search_oddities, .share = third},
    {.run = search_promises, .share = eighth},
    {.run = search_races, .share = half}, /* or more, if that lets it try them all */
    {.run = search_latest_cuts, .share = quarter},
    {.run = search_sync_points, .share = three_quarters},
    {.run = search_randomly, .share = all},
};

static GRand *random_for(const Search *search)
{
    const guint32 seed[] = {(guint32)search->seed, (guint32)(search->seed >> 32)};
    return g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed));
}

static void run_all(Search *search, uint64_t unused)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stages) && !search->is_stopped; i++)
        stages[i].run(search, stages[i].share(search->budget));
}

/* The stages that aim at what is rare share the quota. */
static void run_aimed(Search *search, uint64_t quota)
{
    const uint64_t budget = search->budget;
    search_lapses(search, third(quota));
    quota -= MIN(quota, budget - search->budget);
    search_oddities(search, three_quarters(quota));
    search_promises(search, quota - three_quarters(quota));
}

/* Only after all the stages does it go on to every state. True if it got through those. */
static bool run_stages(Search *search, StageRunner *run, uint64_t quota)
{
    g_autoptr(LossSet) set = search->set = loss_set_new(search->plan);
    g_autoptr(GRand) random = search->random = random_for(search);
    g_autofree Trait *traits = traits_of_plan(search->plan);
    g_autoptr(GArray) postponed = search->postponed = ARRAY_NEW(Postponed);
    search->traits = traits;
    search->last_cut = search->last_cut ?: search->plan->trace->last;
    run(search, quota);
    const bool is_exhaustive = run == run_all && !search->is_stopped && search_exhaustively(search);
    search_offer_postponed(search);
    search->postponed = NULL;
    return is_exhaustive && !search->is_stopped;
}

bool search_run(Search *search)
{
    return run_stages(search, run_all, 0);
}

void search_likeliest(Search *search, uint64_t quota)
{
    if (quota)
        run_stages(search, run_aimed, quota);
}

void search_likeliest_races(Search *search)
{
    run_stages(search, search_few_races, a_few(search->budget));
}
