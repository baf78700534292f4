#include <stdio.h>

#include "tests/support/scenario.h"
#include "tests/unit/suites.h"

#define LITMUS SOURCE_DIRECTORY "/tests/litmus"

static const char *const filesystems[] = {"ext4", "xfs", "btrfs"};

static char *read_case(const char *name, const char *suffix)
{
    g_autofree char *path =
        g_strdup_printf(LITMUS "/%.*s%s", (int)strcspn(name, "."), name, suffix);
    char *text = NULL;
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return text;
}

static GHashTable *observed_states(const char *name, const char *filesystem)
{
    g_autofree char *text = read_case(name, ".observed");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GHashTable *states = state_set_new();
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, filesystem))
            g_hash_table_add(states, g_strdup(strchr(*line, '\t') + 1));
    return states;
}

START_TEST(a_filesystem_model_allows_all_that_was_observed_and_little_more)
{
    const char *filesystem = filesystems[_i];
    unsigned observed_count = 0, allowed_count = 0;
    g_autoptr(GDir) cases = g_dir_open(LITMUS, 0, NULL);
    for (const char *name; (name = g_dir_read_name(cases));) {
        if (!g_str_has_suffix(name, ".litmus"))
            continue;
        g_autofree char *text = read_case(name, ".litmus");
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(GHashTable) observed = observed_states(name, filesystem);
        g_autoptr(GHashTable) allowed = allowed_states(trace, filesystem);
        const char *missing = state_missing_from(observed, allowed);
        ck_assert_msg(!missing, "%s lacks %s in %s", filesystem, missing, name);
        observed_count += g_hash_table_size(observed);
        allowed_count += g_hash_table_size(allowed);
    }
    printf("%s allows %u litmus states, of which %u were observed\n", filesystem, allowed_count,
           observed_count);
    fflush(stdout);
    ck_assert_uint_gt(observed_count, 100);
    ck_assert_uint_le(2 * allowed_count, 3 * observed_count);
}
END_TEST

void add_litmus_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_filesystem_model_allows_all_that_was_observed_and_little_more, 0,
                        G_N_ELEMENTS(filesystems));
}
