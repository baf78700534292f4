#pragma once

/* Check has a `fail` of its own, which these tests do not use. */
#undef fail
#include <check.h>
#undef fail

void add_extents_tests(TCase *tests);
void add_trace_tests(TCase *tests);
void add_model_tests(TCase *tests);
void add_search_tests(TCase *tests);
void add_wal_rules_tests(TCase *tests);
void add_schedule_tests(TCase *tests);
void add_postgres_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_dump_tests(TCase *tests);
void add_volume_tests(TCase *tests);
void add_litmus_tests(TCase *tests);
