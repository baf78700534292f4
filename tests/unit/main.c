#include <stdlib.h>

#include "tests/unit/suites.h"

static void add_case(Suite *suite, const char *name, void (*add_tests)(TCase *))
{
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 300); /* ends a hang, and leaves room for a sanitizer under load */
    add_tests(tests);
    suite_add_tcase(suite, tests);
}

int main(void)
{
    Suite *suite = suite_create("powercut");
    add_case(suite, "text", add_text_tests);
    add_case(suite, "dumps", add_dump_tests);
    add_case(suite, "extents", add_extents_tests);
    add_case(suite, "trace", add_trace_tests);
    add_case(suite, "model", add_model_tests);
    add_case(suite, "litmus", add_litmus_tests);
    add_case(suite, "search", add_search_tests);
    add_case(suite, "volumes", add_volume_tests);
    add_case(suite, "wal_rules", add_wal_rules_tests);
    add_case(suite, "schedules", add_schedule_tests);
    add_case(suite, "postgres", add_postgres_tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
