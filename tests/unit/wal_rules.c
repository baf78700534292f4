#include "crashgen/check/registry.h"

#include "crashgen/sampling/sampling.h"
#include "crashgen/triage/evaluator.h"
#include "tests/support/scenario.h"
#include "tests/unit/suites.h"

#define OLD "000000010000000000000001"
#define NEW "00000001000000000000000A"
#define STATUS "archive_status/"
#define START "mkdir archive_status;create " OLD " AA;"
#define ARCHIVED START "create " STATUS OLD ".done;run:;"
#define COMMIT ";write " NEW " 0 B;fdatasync " NEW

static const struct {
    const char *model, *scenario, *kind;
} cases[] = {
    {"posix", START "run:;rename " OLD " " NEW COMMIT, "lost-wal"},
    {"posix", START "run:;rename " OLD " " NEW ";open " NEW " dsync;write " NEW " 0 B", "lost-wal"},
    {"posix", START "run:;rename " OLD " " NEW ";write " NEW " 0 B", NULL},
    {"posix", START "run:;rename " OLD " " NEW ";fsync ." COMMIT ";write " NEW " 100 C*5000", NULL},
    {"strict", START "run:;rename " OLD " " NEW ";fsync ." COMMIT, "lost-wal"},
    {"posix",
     START "run:;write " OLD " 0 B;fdatasync " OLD ";rename " OLD " " NEW ";write " NEW " 0 C",
     NULL},
    {"process",
     START "run:;write " OLD " 4096 B;fsync " OLD ";truncate " OLD " 0;write " OLD " 0 AB",
     "lost-wal"},
    {"posix", START "run:;create tmp ZZ;rename tmp " NEW, "short-segment"},
    {"posix", START "run:;create tmp ZZ;fsync tmp;rename tmp " NEW, NULL},
    {"posix", ARCHIVED "unlink " OLD ";unlink " STATUS OLD ".done;fsync .", "lost-status"},
    {"posix", ARCHIVED "unlink " OLD ";fsync .;unlink " STATUS OLD ".done", NULL},
    {"posix", START "run:;create " STATUS OLD ".done;unlink " OLD ";unlink " STATUS OLD ".done",
     NULL},
    {"process",
     START "run:;create " STATUS OLD ".ready;unlink " OLD ";rename " STATUS OLD ".ready " STATUS OLD
           ".done",
     "unarchived"},
    {"posix", START "run:;create tmp ZZ;fsync tmp;rename tmp " NEW ";create " STATUS NEW ".ready",
     "unarchived"},
    {"posix",
     START "run:;create " STATUS OLD ".ready;rename " STATUS OLD ".ready " STATUS OLD
           ".done;unlink " OLD,
     NULL},
    {"posix", START "create " STATUS NEW ".ready;run:;write " OLD " 0 B", NULL},
    {"posix",
     "mkdir pg_wal;create pg_wal/" OLD " A;run:;rename pg_wal/" OLD " pg_wal/" NEW
     ";write pg_wal/" NEW " 0 B;fsync pg_wal/" NEW,
     "lost-wal"},
};

typedef struct {
    Evaluator evaluator;
    GHashTable *kinds;
} Survey;

static Offer survey_state(void *context, Seq cut, GArray *losses)
{
    Survey *survey = context;
    g_autoptr(State) state = evaluator_build(&survey->evaluator, cut, losses);
    const CacheEntry *known = evaluator_entry(&survey->evaluator, state);
    g_auto(Verdict) verdict = {0};
    survey->evaluator.checker->check(survey->evaluator.checker, state, CHECK_AFRESH, &verdict,
                                     NULL);
    if (known->has_verdict) {
        ck_assert_msg(g_strcmp0(known->verdict.kind, verdict.kind) == 0,
                      "one digest, two verdicts");
        return OFFER_SEEN;
    }
    evaluator_learn(&survey->evaluator, state, &verdict);
    if (verdict.kind)
        g_hash_table_add(survey->kinds, g_strdup(verdict.kind));
    return OFFER_NEW;
}

static bool always(void *context, Seq seq)
{
    return true;
}

START_TEST(each_rule_fires_when_it_should_and_only_then)
{
    g_autoptr(Trace) trace = scenario_trace(cases[_i].scenario);
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named(cases[_i].model, NULL));
    g_autoptr(Checker) checker = wal_rules_new(NULL, plan, NULL);
    g_autoptr(GHashTable) known = verdict_cache_new();
    g_autoptr(GHashTable) kinds = state_set_new();
    g_autoptr(SymptomReader) symptoms = symptom_reader_new(trace, DETAIL_ALL_LINES, NULL);
    Survey survey = {evaluator_new(plan, checker, known, symptoms), kinds};
    ck_assert(search_run(&(Search){.plan = plan,
                                   .budget = STATES_ALL,
                                   .offer = survey_state,
                                   .changes_promises = always,
                                   .context = &survey}));
    evaluator_clear(&survey.evaluator);
    g_auto(GStrv) expected = g_strsplit(cases[_i].kind ?: "", " ", -1);
    ck_assert_uint_eq(g_hash_table_size(kinds), g_strv_length(expected));
    for (char **kind = expected; *kind; kind++)
        ck_assert_msg(g_hash_table_contains(kinds, *kind), "no %s", *kind);
}
END_TEST

typedef struct {
    Checker *checker;
    const Plan *plan;
    Cursor cursor;
    LossSet *set;
    bool has_failure;
} Hunt;

static Offer stop_at_failure(void *context, Seq cut, GArray *losses)
{
    Hunt *hunt = context;
    g_autoptr(State) state = state_new(hunt->plan->effects, &hunt->cursor, cut, losses);
    g_auto(Verdict) verdict = {0};
    hunt->checker->check(hunt->checker, state, CHECK_AFRESH, &verdict, NULL);
    if (!verdict.kind)
        return OFFER_SEEN;
    g_autoptr(GArray) allowed = loss_set_complete(hunt->set, cut, losses);
    ck_assert_uint_eq(allowed->len, losses->len);
    hunt->has_failure = true;
    return OFFER_STOP;
}

static bool decision_finds_failure(const Trace *trace, const Model *model, const char *text)
{
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model);
    g_autoptr(Checker) checker = wal_rules_new(NULL, plan, NULL);
    g_autoptr(LossSet) set = loss_set_new(plan);
    Hunt hunt = {.checker = checker, .plan = plan, .cursor = cursor_new(trace), .set = set};
    const Search search = {
        .plan = plan, .budget = STATES_ALL, .offer = stop_at_failure, .context = &hunt};
    const bool is_decided = checker->decide(checker, (Search[]){search});
    const bool by_decision = hunt.has_failure;
    ck_assert_msg(is_decided || by_decision, "%s leaves it open: %s", model->name, text);
    hunt.has_failure = false;
    if (!by_decision) /* or else it has shown a state that fails */
        search_every_cut((Search[]){search});
    ck_assert_msg(!hunt.has_failure, "under %s the decision misses a failure: %s", model->name,
                  text);
    cursor_clear(&hunt.cursor);
    return by_decision;
}

START_TEST(the_decision_is_that_of_the_enumeration)
{
    const uint32_t seeds =
        (uint32_t)g_ascii_strtoull(g_getenv("POWERCUT_SEEDS") ?: "300", NULL, 10);
    unsigned answers[2] = {0};
    for (uint32_t seed = 0; seed < seeds; seed++) {
        g_autofree char *text = scenario_random_wal(seed, 2 + seed % 5);
        g_autoptr(Trace) trace = scenario_trace(text);
        for (const Model *model = all_models; model->name; model++)
            answers[decision_finds_failure(trace, model, text)]++;
    }
    ck_assert(answers[false] > seeds && answers[true] > seeds);
}
END_TEST

START_TEST(the_decision_finds_each_broken_rule)
{
    g_autoptr(Trace) trace = scenario_trace(cases[_i].scenario);
    ck_assert(decision_finds_failure(trace, model_named(cases[_i].model, NULL),
                                     cases[_i].scenario) == (cases[_i].kind != NULL));
}
END_TEST

void add_wal_rules_tests(TCase *tests)
{
    tcase_add_test(tests, the_decision_is_that_of_the_enumeration);
    tcase_add_loop_test(tests, the_decision_finds_each_broken_rule, 0, G_N_ELEMENTS(cases));
    tcase_add_loop_test(tests, each_rule_fires_when_it_should_and_only_then, 0,
                        G_N_ELEMENTS(cases));
}
