/* What a pass of `wal --preemptions` rests on: the search reaches every crash key, equal keys have
 * equal crash states, and the decision misses no lost commit. */
#include "tests/support/schedules.h"

#include "crashgen/check/registry.h"
#include "crashgen/sampling/sampling.h"
#include "tests/unit/suites.h"
#include "trace/format/writer.h"
#include "trace/tree/digest.h"
#include "util/array.h"
#include "workloads/simulator/bounded_search.h"
#include "workloads/simulator/crash_key.h"

/* POWERCUT_SEEDS is 300 for the usual number. */
static uint32_t seeds(uint32_t usual)
{
    return usual * (uint32_t)g_ascii_strtoull(g_getenv("POWERCUT_SEEDS") ?: "300", NULL, 10) / 300;
}

static bool go_on(void *context, const Run *run)
{
    return true;
}

/* It fails if an actor has read something and not told the scheduler. */
static void expect_one_outcome(void *outcomes, const void *move, Hash outcome)
{
    gpointer known = g_hash_table_lookup(outcomes, move), value = GSIZE_TO_POINTER(outcome);
    if (!known)
        g_hash_table_insert(outcomes, (void *)move, value);
    else if (known != value)
        ck_abort_msg("one move has two outcomes");
}

static const struct {
    uint32_t preemptions, segments, old_segments, writers;
    bool only_at_races;
} small_searches[] = {
    {1, 1, 1, 2}, {2, 1, 2, 1}, {1, 2, 1, 1}, {1, 3, 2, 1}, {2, 2, 1, 2, true}, {3, 2, 1, 1, true},
};

START_TEST(the_reduced_search_reaches_what_all_schedules_do)
{
    for (uint32_t seed = 0; seed < seeds(G_N_ELEMENTS(small_searches)); seed++) {
        const size_t row = seed % G_N_ELEMENTS(small_searches);
        const SimulatorOptions options = {.segment_size = WAL_MIN_SEGMENT,
                                          .segments = small_searches[row].segments,
                                          .old_segments = small_searches[row].old_segments,
                                          .writers = small_searches[row].writers,
                                          .preallocates = true};
        BoundedSearch reduced = {.options = &options,
                                 .policy = policy_for_seed(seed + 6),
                                 .preemptions = small_searches[row].preemptions,
                                 .only_at_races = small_searches[row].only_at_races,
                                 .most_steps = UINT64_MAX,
                                 .visit = go_on};
        BoundedSearch all = reduced;
        g_autoptr(GHashTable) outcomes = all.context = g_hash_table_new(NULL, NULL);
        all.watch = expect_one_outcome;
        ck_assert(bounded_search_run(&reduced, NULL) && reduced.is_finished);
        ck_assert(bounded_search_run(&all, NULL) && all.is_finished);
        ck_assert_uint_lt(reduced.steps, all.steps);
        ck_assert_uint_eq(reduced.crash_keys, all.crash_keys);
        ck_assert(reduced.sum_of_crash_keys == all.sum_of_crash_keys);
    }
}
END_TEST

START_TEST(a_search_past_its_steps_is_not_finished)
{
    const SimulatorOptions options = {WAL_MIN_SEGMENT, 2, 1, 2};
    BoundedSearch search = {.options = &options,
                            .policy = policies,
                            .preemptions = 1,
                            .most_steps = 1000,
                            .visit = go_on};
    ck_assert(bounded_search_run(&search, NULL) && !search.is_finished);
}
END_TEST

typedef struct {
    const Plan *plan;
    Checker *checker;
    Cursor cursor;
    Digester *digester; /* NULL to stop at a failure */
    GHashTable *states;
    Hash sum;
    const char *failure;
} Survey;

static Offer survey_state(void *context, Seq cut, GArray *losses)
{
    Survey *survey = context;
    g_autoptr(State) state = state_new(survey->plan->effects, &survey->cursor, cut, losses);
    g_auto(Verdict) verdict = {0};
    survey->checker->check(survey->checker, state, CHECK_AFRESH, &verdict, NULL);
    survey->failure = verdict.kind;
    if (!survey->digester)
        return verdict.kind ? OFFER_STOP : OFFER_SEEN;
    inode_resize(tree_edit(&state->tree, INO_ACKS), 0); /* they may be in another order */
    const Hash hash = HASH_OF(digester_digest(survey->digester, &state->tree),
                              hash_text(verdict.kind ?: ""), hash_text(survey->plan->model->name));
    survey->sum += g_hash_table_add(survey->states, hash_key(hash)) ? hash : 0;
    return OFFER_SEEN;
}

static Search search_of(Survey *survey, Seq cut)
{
    return (Search){.plan = survey->plan,
                    .budget = STATES_ALL,
                    .first_cut = cut,
                    .last_cut = cut,
                    .offer = survey_state,
                    .context = survey};
}

typedef struct {
    const Trace *trace;
    Seq cut;
    Hash history;
    Hash states; /* 0 until it is needed */
} Moment;

/* Of every state at the cut under every model, with its verdict. */
static Hash hash_states(const Moment *moment, Digester *digester)
{
    g_autoptr(Effects) effects = effects_new(moment->trace, 4096, NULL);
    g_autoptr(GHashTable) states = hash_table_new(NULL);
    Survey survey = {.cursor = cursor_new(moment->trace), .digester = digester, .states = states};
    for (const Model *model = all_models; model->name; model++) {
        g_autoptr(Plan) plan = plan_new(effects, model);
        g_autoptr(Checker) checker = wal_recovery_new(NULL, plan, NULL);
        survey.plan = plan;
        survey.checker = checker;
        ck_assert(search_every_cut((Search[]){search_of(&survey, moment->cut)}));
    }
    cursor_clear(&survey.cursor);
    return survey.sum;
}

START_TEST(equal_crash_keys_have_equal_states_and_verdicts)
{
    const SimulatorOptions options = {WAL_MIN_SEGMENT, 2, 1 + (uint64_t)_i, 2};
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
    g_autoptr(GHashTable) moments = hash_table_new(g_free), histories = hash_table_new(NULL);
    g_autoptr(Digester) digester = digester_new();
    CrashKey *key = crash_key_new();
    unsigned compared = 0;
    for (uint32_t seed = 0; seed < seeds(33); seed++) {
        Trace *trace = schedule_in_memory(&options, policy_for_seed(seed), seed);
        g_ptr_array_add(traces, trace);
        crash_key_reset(key);
        for (Seq seq = trace->first; seq < 1; seq++)
            if (op_class(trace_op(trace, seq)) != OP_CLASS_ATTRIBUTE)
                crash_key_add(key, trace_op(trace, seq));
        crash_key_start(key);
        for (Moment now = {.trace = trace, .cut = 1}; now.cut <= trace->last; now.cut++) {
            const Op *op = trace_op(trace, now.cut);
            crash_key_add(key, op);
            now.history = HASH_OF(now.history, op->kind, op->ino, op->length);
            const Hash value = crash_key_value(key);
            Moment *earlier = g_hash_table_lookup(moments, &value);
            if (!g_hash_table_add(histories, hash_key(now.history)))
                continue;
            if (!earlier) {
                g_hash_table_insert(moments, hash_key(value), g_memdup2(&now, sizeof now));
                continue;
            }
            earlier->states = earlier->states ?: hash_states(earlier, digester);
            ck_assert_msg(earlier->states == hash_states(&now, digester), "seed %u, cut %d", seed,
                          now.cut);
            compared++;
        }
    }
    crash_key_free(key);
    ck_assert_uint_gt(compared, 100);
}
END_TEST

/* The same without the sync, or with the ack before the operations that it follows. */
static Trace *with_slip(const Trace *trace, Seq slip)
{
    g_auto(Fd) file = file_open_scratch(NULL);
    g_autoptr(Writer) writer = writer_new(file);
    g_auto(Tree) tree = tree_new();
    const bool is_ack = trace_op(trace, slip)->kind == OP_ACK;
    Seq early = slip;
    while (early > MAX(1, slip - 1 - slip % 3) && trace_op(trace, early - 1)->kind != OP_ACK)
        early--;
    writer_begin(writer, "/slip", WAL_PICKED_SCHEDULE, INFO_SEES_SYNC);
    for (Seq seq = trace->first; seq <= trace->last; seq++) {
        if (seq == 1)
            writer_start(writer);
        if (is_ack && seq == early)
            ck_assert_int_eq(writer_commit(writer, &tree, trace_op(trace, slip)), 0);
        if (seq != slip)
            ck_assert_int_eq(writer_commit(writer, &tree, trace_op(trace, seq)), 0);
    }
    g_autoptr(GBytes) bytes = writer_contents(writer);
    return trace_parse(bytes, NULL, NULL);
}

START_TEST(the_decision_finds_a_lost_commit_wherever_enumeration_does)
{
    const SimulatorOptions options = {WAL_MIN_SEGMENT, 2, 1, 2};
    unsigned passes = 0, lost_commits = 0;
    for (uint32_t seed = 0; seed < seeds(66); seed++) {
        g_autoptr(Trace) sound = schedule_in_memory(&options, policy_for_seed(seed), seed);
        const OpKind kind = (OpKind[]){OP_ACK, OP_FDATASYNC, OP_FSYNC}[seed % 3];
        Seq slip = (Seq)(HASH_OF(seed) % (Hash)sound->last) + 1;
        while (trace_op(sound, slip)->kind != kind)
            slip = slip % sound->last + 1;
        g_autoptr(Trace) trace = with_slip(sound, slip);
        g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
        g_autoptr(Plan) plan = plan_new(effects, &all_models[seed / 3 % 6]);
        g_autoptr(Checker) checker = wal_recovery_new(NULL, plan, NULL);
        Survey survey = {.plan = plan, .checker = checker, .cursor = cursor_new(trace)};
        const bool is_decided = checker->decide(checker, (Search[]){search_of(&survey, 0)});
        lost_commits += g_strcmp0(survey.failure, "lost-commit") == 0;
        if (is_decided) {
            ck_assert_msg(search_every_cut((Search[]){search_of(&survey, 0)}),
                          "seed %u: the decision misses %s", seed, survey.failure);
            passes++;
        }
        cursor_clear(&survey.cursor);
    }
    ck_assert(passes >= 10 && lost_commits >= 10);
}
END_TEST

void add_schedule_tests(TCase *tests)
{
    tcase_add_test(tests, the_reduced_search_reaches_what_all_schedules_do);
    tcase_add_test(tests, a_search_past_its_steps_is_not_finished);
    tcase_add_loop_test(tests, equal_crash_keys_have_equal_states_and_verdicts, 0, 2);
    tcase_add_test(tests, the_decision_finds_a_lost_commit_wherever_enumeration_does);
}
