#include "crashgen/model/recipe.h"
#include "crashgen/sampling/habits.h"
#include "crashgen/sampling/sampling.h"
#include "crashgen/sampling/stages.h"
#include "crashgen/triage/shrink.h"
#include "tests/support/scenario.h"
#include "tests/unit/suites.h"
#include "util/array.h"

typedef struct {
    Search search;
    Cursor cursor;
    GHashTable *dumps;
} Probe;

static void check_recipe(const Effects *effects, Seq cut, const GArray *losses)
{
    g_autofree char *recipe = recipe_write(effects, losses);
    g_autoptr(GArray) read = recipe_read(effects, cut, recipe, NULL);
    bool is_same = read && read->len == losses->len;
    for (guint i = 0; is_same && i < read->len; i++) {
        const Loss *a = &g_array_index(read, Loss, i), *b = &g_array_index(losses, Loss, i);
        is_same =
            a->effect == b->effect && a->stopped_at == b->stopped_at && a->is_stale == b->is_stale;
    }
    if (!is_same)
        ck_abort_msg("the recipe '%s' reads back differently", recipe);
}

static Offer probe_offer(void *context, Seq cut, GArray *losses)
{
    Probe *probe = context;
    const Effects *effects = probe->search.plan->effects;
    check_recipe(effects, cut, losses);
    g_autoptr(State) state = state_new(effects, &probe->cursor, cut, losses);
    g_autofree char *dump = tree_dump(&state->tree);
    if (g_hash_table_contains(probe->dumps, dump))
        return OFFER_SEEN;
    return probe->search.budget && g_hash_table_add(probe->dumps, g_steal_pointer(&dump))
               ? OFFER_NEW
               : OFFER_STOP;
}

static bool enumerate_only(Search *search)
{
    g_autoptr(LossSet) set = search->set = loss_set_new(search->plan);
    search->last_cut = search->plan->trace->last;
    return search_exhaustively(search);
}

static GHashTable *sample(const Trace *trace, uint64_t budget, bool (*run)(Search *),
                          bool *is_exhaustive)
{
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named("posix", NULL));
    Probe probe = {{.plan = plan,
                    .budget = budget,
                    .offer = probe_offer,

                    .context = &probe},
                   cursor_new(trace),
                   state_set_new()};
    *is_exhaustive = run(&probe.search);
    cursor_clear(&probe.cursor);
    return probe.dumps;
}

START_TEST(exhaustive_means_every_state_and_the_budget_is_exact)
{
    for (uint32_t seed = (uint32_t)_i * 50; seed < (uint32_t)_i * 50 + 50; seed++) {
        g_autofree char *text = scenario_random(seed, 6);
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(GHashTable) all = allowed_states(trace, "posix");
        const guint count = g_hash_table_size(all);
        bool is_exhaustive;
        g_autoptr(GHashTable) enumerated =
            sample(trace, STATES_ALL, enumerate_only, &is_exhaustive);
        ck_assert_msg(!state_missing_from(all, enumerated), "%s in %s",
                      state_missing_from(all, enumerated), text);
        g_autoptr(GHashTable) exact = sample(trace, count, search_run, &is_exhaustive);
        ck_assert(is_exhaustive && g_hash_table_size(exact) == count);
        g_autoptr(GHashTable) fewer = sample(trace, count - 1, search_run, &is_exhaustive);
        ck_assert(!is_exhaustive && g_hash_table_size(fewer) == count - 1);
    }
}
END_TEST

START_TEST(what_cannot_be_seen_is_not_enumerated)
{
    g_autoptr(GString) text =
        g_string_new("create f A;run:;open tmp creat;write tmp 0 T*10;unlink tmp;fsync .");
    g_string_append(text, ";write f 0 A;write f 4096 Z*163840");
    for (int i = 0; i < 12; i++)
        g_string_append(text, ";truncate f 0;write f 0 B*10");
    g_autoptr(Trace) trace = scenario_trace(text->str);
    g_autoptr(GHashTable) states = allowed_states(trace, "posix");
    ck_assert_uint_lt(g_hash_table_size(states), 400);
}
END_TEST

START_TEST(one_race_in_a_long_trace_is_found_on_a_small_budget)
{
    g_autoptr(GString) text = g_string_new("create w A*8;create x;run:");
    for (int i = 0; i < 2000; i++)
        g_string_append_printf(
            text, ";rename w v;fsync v%s;fsync .;write v 0 B*%d;fdatasync v;rename v w;fsync .",
            i == 1234 ? ";write v 0 R*8;fdatasync v" : "", i % 8 + 1);
    g_autoptr(Trace) trace = scenario_trace(text->str);
    bool is_exhaustive;
    g_autoptr(GHashTable) states = sample(trace, 10, search_run, &is_exhaustive);
    ck_assert(g_hash_table_contains(states, "[] w=8:R*8 x=0:"));
}
END_TEST

typedef struct {
    const Effects *effects;
    unsigned with_times, stale;
} Variants;

static Offer read_back(void *context, Seq cut, GArray *offered)
{
    Variants *variants = context;
    g_autoptr(GArray) losses = offered;
    check_recipe(variants->effects, cut, losses);
    variants->with_times += losses_have_times(variants->effects, losses);
    variants->stale += losses_are_stale(losses);
    return OFFER_SEEN;
}

/* Each transaction syncs a log and then writes a table, but for the 40th. */
START_TEST(a_lapse_is_where_a_habit_is_broken_and_nowhere_else)
{
    g_autoptr(GString) text = g_string_new("create log A;create table A;run:");
    for (int i = 1; i <= 60; i++)
        g_string_append_printf(text, ";write log 0 %c%s;write table 0 %c;fsync table", 'B' + i % 2,
                               i == 40 && _i ? "" : ";fsync log", 'B' + i % 2);
    g_autoptr(Trace) trace = scenario_trace(text->str);
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named("posix", NULL));
    g_autoptr(GArray) lapses = find_lapses(plan, 0, trace->last);
    const Seq unsynced = 39 * 4 + 1;
    bool is_found = false;
    ARRAY_EACH (const Lapse, lapse, lapses) {
        ck_assert(_i && lapse->cut > unsynced && lapse->cut < unsynced + 8);
        is_found |= lapse->is_overdue && lapse->cut == unsynced + 1 && lapse->ops[0] == unsynced &&
                    lapse->ops[1] == unsynced + 1;
    }
    ck_assert(is_found == _i);
}
END_TEST

START_TEST(a_set_for_one_operation_loses_what_a_whole_set_does)
{
    for (uint32_t seed = 0; seed < 200; seed++) {
        g_autofree char *text = scenario_random(seed, 14);
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
        g_autoptr(Plan) plan = plan_new(effects, model_named(seed % 4 ? "strict" : "ext4", NULL));
        g_autoptr(LossSet) set = loss_set_new(plan);
        for (Seq seq = 1; seq <= trace->last; seq++) {
            loss_set_begin(set, trace->last);
            loss_set_lose_op(set, seq);
            g_autoptr(GArray) whole = loss_set_keep_rest(set);
            loss_set_begin_at(set, seq, trace->last);
            loss_set_lose_op(set, seq);
            g_autoptr(GArray) single = loss_set_keep_rest(set);
            ck_assert_uint_eq(single->len, whole->len);
        }
    }
}
END_TEST

START_TEST(recipes_keep_lost_times_and_stale_bytes)
{
    g_autoptr(Trace) trace =
        scenario_trace("create a A;run:;utimens a 5;create b BC;write a 100 D;rename b c");
    g_autoptr(Effects) effects =
        effects_on_medium(trace, (Medium){.sector = 4096, .has_garbage = true}, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named(_i ? "ext4" : "posix", NULL));
    Variants variants = {.effects = effects};
    ck_assert(search_every_cut(&(Search){.plan = plan,
                                         .budget = STATES_ALL,
                                         .loses_times = true,
                                         .offer = read_back,
                                         .context = &variants}));
    ck_assert(variants.with_times && variants.stale);
}
END_TEST

typedef struct {
    LossSet *set;
    Cursor cursor;
    GHashTable *dumps;
    guint most_roots;
    bool is_filter; /* or else a state with more roots is a fault */
} RootCount;

static Offer count_roots(void *context, Seq cut, GArray *losses)
{
    RootCount *count = context;
    g_autoptr(State) state = state_new(count->set->plan->effects, &count->cursor, cut, losses);
    g_autoptr(GArray) roots = losses_roots(count->set, state);
    if (roots->len <= count->most_roots)
        g_hash_table_add(count->dumps, tree_dump(&state->tree));
    else if (!count->is_filter)
        ck_abort_msg("a state has %u roots", roots->len);
    return OFFER_SEEN;
}

static void compare_with_enumeration(const Plan *plan, guint most_roots, const char *text)
{
    g_autoptr(LossSet) set = loss_set_new(plan);
    g_autoptr(GHashTable) expected = state_set_new(), found = state_set_new();
    RootCount count = {set, cursor_new(plan->trace), expected, most_roots, .is_filter = true};
    const Search search = {
        .plan = plan, .budget = STATES_ALL, .offer = count_roots, .context = &count};
    ck_assert(search_every_cut((Search[]){search}));
    count.dumps = found;
    count.is_filter = false;
    for (guint roots = 0; roots <= most_roots; roots++)
        ck_assert(search_losses((Search[]){search}, roots).is_finished);
    ck_assert_msg(!state_missing_from(expected, found), "%s, %u: %s in %s", plan->model->name,
                  most_roots, state_missing_from(expected, found), text);
    cursor_clear(&count.cursor);
}

START_TEST(few_losses_are_those_of_the_enumeration)
{
    for (uint32_t seed = 0; seed < 40; seed++) {
        g_autofree char *text =
            _i ? scenario_random(seed, 6) : scenario_random_syncs(seed, 5, 4096);
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
        for (const Model *model = all_models; model->name; model++) {
            g_autoptr(Plan) plan = plan_new(effects, model);
            compare_with_enumeration(plan, 1 + seed % 2, text);
        }
    }
}
END_TEST

void add_search_tests(TCase *tests)
{
    tcase_add_loop_test(tests, few_losses_are_those_of_the_enumeration, 0, 2);
    tcase_add_loop_test(tests, exhaustive_means_every_state_and_the_budget_is_exact, 0, 4);
    tcase_add_loop_test(tests, recipes_keep_lost_times_and_stale_bytes, 0, 2);
    tcase_add_loop_test(tests, a_lapse_is_where_a_habit_is_broken_and_nowhere_else, 0, 2);
    tcase_add_test(tests, a_set_for_one_operation_loses_what_a_whole_set_does);
    tcase_add_test(tests, what_cannot_be_seen_is_not_enumerated);
    tcase_add_test(tests, one_race_in_a_long_trace_is_found_on_a_small_budget);
}
