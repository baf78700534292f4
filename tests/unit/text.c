#include "util/text.h"

#include "crashgen/campaign/progress.h"
#include "tests/unit/suites.h"
#include "util/quantity.h"
#include <sys/mman.h>
#include <unistd.h>

START_TEST(sizes_are_read_as_people_type_them)
{
    static const char *const same[] = {"16MB",  "16MiB",   "16 mib",   "16m",
                                       " 16M ", "16384kB", "16777216", "0.015625GB"};
    static const char *const bad[] = {"",    "MB",   "-1",     "16 MB x",      "1.5",
                                      "1e3", "16XB", "1.2.3k", "99999999999TB"};
    uint64_t bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++)
        ck_assert_msg(parse_size(same[i], 1, 1 << 30, &bytes, NULL) && bytes == 16 << 20, "%s",
                      same[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!parse_size(bad[i], 1, 1 << 30, &bytes, NULL), "%s", bad[i]);
}
END_TEST

START_TEST(durations_and_counts_are_read_as_people_type_them)
{
    static const char *const same[] = {"90", "90s", "1m30s", "1.5 min", "90000MS", "1m 30s"};
    static const char *const bad[] = {"", "0", "-1s", "soon", "5 parsecs", "1000d"};
    GTimeSpan span;
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++)
        ck_assert_msg(parse_duration(same[i], &span, NULL) && span == 90 * G_TIME_SPAN_SECOND, "%s",
                      same[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!parse_duration(bad[i], &span, NULL), "%s", bad[i]);
    uint64_t count;
    ck_assert(parse_count("10,000", 1, 1 << 20, &count, NULL) && count == 10000);
    ck_assert(!parse_count("1,5", 1, 1 << 20, &count, NULL));
    ck_assert(!parse_count("0", 1, 1 << 20, &count, NULL));
}
END_TEST

START_TEST(escaping_leaves_nothing_for_a_terminal_to_obey)
{
    g_autofree char *line =
        text_escape("caf\xc3\xa9\n\x1b[2J\xff\xc2\x9b\xc3", -1, ESCAPE_ONE_LINE);
    ck_assert_str_eq(line, "caf\xc3\xa9\\n\\x1b[2J\\xff\\xc2\\x9b\\xc3");
}
END_TEST

START_TEST(numbered_names_fold_alike)
{
    g_autofree char *folded =
        text_fold_numbers("objects/ab/0000000100000000000000FA.done/log12.face/db");
    ck_assert_str_eq(folded, "objects/#/#.done/log#.face/db");
}
END_TEST

START_TEST(a_log_gets_a_line_of_progress_every_half_minute)
{
    const int log = memfd_create("log", 0), saved = dup(STDERR_FILENO);
    Progress progress = {.label = "posix",
                         .done = 62,
                         .total = UINT64_MAX,
                         .deadline = INT64_MAX,
                         .started = g_get_monotonic_time()};
    dup2(log, STDERR_FILENO);
    progress_show(&progress);
    progress.started -= 31 * G_TIME_SPAN_SECOND;
    progress_show(&progress);
    progress_show(&progress);
    dup2(saved, STDERR_FILENO);
    char text[200] = "";
    ck_assert(pread(log, text, sizeof text - 1, 0) > 0);
    ck_assert_str_eq(text, "posix: 62 states, 0 failed, 2/s\n");
    close(log);
    close(saved);
}
END_TEST

void add_text_tests(TCase *tests)
{
    tcase_add_test(tests, a_log_gets_a_line_of_progress_every_half_minute);
    tcase_add_test(tests, sizes_are_read_as_people_type_them);
    tcase_add_test(tests, durations_and_counts_are_read_as_people_type_them);
    tcase_add_test(tests, escaping_leaves_nothing_for_a_terminal_to_obey);
    tcase_add_test(tests, numbered_names_fold_alike);
}
