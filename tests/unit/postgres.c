#include "crashgen/postgres/consistency.h"
#include "crashgen/postgres/sweep.h"
#include "tests/support/scenario.h"
#include "tests/unit/suites.h"

typedef struct {
    const Effects *effects;
    Cursor cursor;
    GHashTable *dumps;
} Collection;

static Offer collect(void *context, Seq cut, GArray *losses)
{
    Collection *collection = context;
    g_autoptr(State) state = state_new(collection->effects, &collection->cursor, cut, losses);
    return g_hash_table_add(collection->dumps, tree_dump(&state->tree)) ? OFFER_NEW : OFFER_SEEN;
}

static GHashTable *swept_states(const Trace *trace, const char *model, uint64_t budget)
{
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named(model, NULL));
    Collection collection = {effects, cursor_new(trace), state_set_new()};
    sweep_syncs(
        &(Search){.plan = plan, .budget = budget, .offer = collect, .context = &collection});
    cursor_clear(&collection.cursor);
    return collection.dumps;
}

START_TEST(the_sweep_keeps_to_the_model_and_to_its_share)
{
    g_autofree char *text = scenario_random((uint32_t)_i, 8);
    g_autoptr(Trace) trace = scenario_trace(text);
    const char *model = _i % 2 ? "posix" : "ext4";
    g_autoptr(GHashTable) allowed = allowed_states(trace, model);
    g_autoptr(GHashTable) all = swept_states(trace, model, STATES_ALL);
    g_autoptr(GHashTable) few = swept_states(trace, model, 4);
    ck_assert_pstr_eq(state_missing_from(all, allowed), NULL);
    ck_assert_uint_le(g_hash_table_size(few), 3);
}
END_TEST

#define FILES "create log A;create page A;run:;ack go;"

/* The second of each leaves the state that shows the slip in the first. */
static const char *const slips[][2] = {
    {FILES "write log 0 B;ack done;write page 0 B;fsync page;fsync log", FILES "ack done"},
    {FILES "write log 0 B;write page 0 B;fsync log;fsync page", FILES "write page 0 B"},
    {FILES "write log 0 B;write page 0 B", FILES "write page 0 B"},
    {FILES "create new B;rename new page;fsync page;fsync .", FILES "truncate page 0"},
    {FILES "write page 4096 A;fsync page;write page 0 BB;fsync page", FILES "write page 4096 B"},
};

START_TEST(the_sweep_shows_a_sync_that_is_late_or_missing)
{
    g_autoptr(Trace) trace = scenario_trace(slips[_i][0]);
    g_autoptr(Trace) harmed = scenario_trace(slips[_i][1]);
    g_auto(Cursor) cursor = cursor_new(harmed);
    g_autofree char *wanted = tree_dump(cursor_seek(&cursor, harmed->last));
    g_autoptr(GHashTable) swept = swept_states(trace, "posix", STATES_ALL);
    ck_assert_msg(g_hash_table_contains(swept, wanted), "no %s", wanted);
}
END_TEST

#define REACHED "LOG:  consistent recovery state reached at "

START_TEST(a_page_may_not_be_ahead_of_a_standbys_consistent_point)
{
    g_autoptr(Trace) trace =
        scenario_trace("mkdir base;mkdir base/5;create base/5/7 AAAA;create base/5/7_fsm AA;run:;"
                       "write base/5/7 8192 BB;write base/5/7_fsm 0 CC");
    g_autoptr(GArray) relations = written_relations(trace);
    g_auto(Cursor) cursor = cursor_new(trace);
    const Tree *tree = cursor_seek(&cursor, trace->last);
    g_autofree char *ahead = describe_page_ahead(relations, tree, REACHED "42424242/42424241\n");
    ck_assert(ahead && g_str_has_prefix(ahead, "block 1 of base/5/7 is newer"));
    ck_assert_ptr_null(describe_page_ahead(relations, tree, REACHED "42424242/42424242\n"));
    ck_assert_ptr_null(describe_page_ahead(relations, tree, "LOG:  redo done at 0/1\n"));
}
END_TEST

void add_postgres_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_sweep_keeps_to_the_model_and_to_its_share, 0, 40);
    tcase_add_loop_test(tests, the_sweep_shows_a_sync_that_is_late_or_missing, 0,
                        G_N_ELEMENTS(slips));
    tcase_add_test(tests, a_page_may_not_be_ahead_of_a_standbys_consistent_point);
}
