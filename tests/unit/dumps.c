#include "crashgen/subject/account.h"
#include "crashgen/subject/dump.h"
#include "tests/unit/suites.h"

/* Of few pieces, so that one often looks like another's escape. */
static GString *random_dump(GRand *random)
{
    static const char *const pieces[] = {"a", "\n", "\r", "\\x0d", "\f", "\v", "\xff", "\xc3\xa9"};
    GString *dump = g_string_new(NULL);
    for (int count = 1 << g_rand_int_range(random, 0, 15); count; count--) {
        const int choice = g_rand_int_range(random, 0, 4 * G_N_ELEMENTS(pieces));
        if (choice < (int)G_N_ELEMENTS(pieces))
            g_string_append(dump, pieces[choice]);
        else
            g_string_append_c(dump, choice % 8 ? 'b' : '\0');
    }
    return dump;
}

START_TEST(any_change_to_a_dump_shows_in_its_abridgement)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    g_autoptr(GString) dump = random_dump(random);
    g_autoptr(GString) changed = g_string_new_len(dump->str, (gssize)dump->len);
    const int at = g_rand_int_range(random, 0, (int)dump->len);
    if (g_rand_boolean(random))
        g_string_erase(changed, at, 1);
    else
        changed->str[at] ^= 1;
    g_autofree char *first = dump_abridge(dump), *second = dump_abridge(changed);
    ck_assert_str_ne(first, second);
    ck_assert(strlen(first) <= MAX_ABRIDGED && g_utf8_validate(first, -1, NULL));

    g_autofree char *log = log_tail(dump->str, dump->len, G_MAXUINT, MAX_TAIL);
    ck_assert(strlen(log) <= MAX_TAIL);
    g_autoptr(GString) text = g_string_new(NULL);
    account_write(&(Account){.trouble = "", .dump = first, .messages = log, .log = log}, text);
    g_auto(Account) read = {0};
    ck_assert_str_eq(account_read(text->str, &read), "");
    ck_assert_str_eq(read.dump, first);
    ck_assert_str_eq(read.log, log);
}
END_TEST

START_TEST(a_byte_differs_from_its_own_escape)
{
    g_autoptr(GString) byte = g_string_new("\r"), spelled = g_string_new("\\x0d");
    g_autofree char *first = dump_abridge(byte), *second = dump_abridge(spelled);
    ck_assert_str_ne(first, second);
}
END_TEST

START_TEST(a_diff_counts_lines_and_stays_short)
{
    g_autoptr(GString) text = g_string_new(NULL);
    dump_append_diff(text, "a\na\nb\n", "a\nb\n1\n2\n3\n4\n5\n6\n7\n");
    ck_assert_str_eq(text->str, "- a\n+ 1\n+ 2\n+ 3\n+ 4\n+ 5\n+ (and 2 more)\n");
    dump_append_diff(g_string_truncate(text, 0), "a\nb\n", "b\na\n");
    ck_assert(strstr(text->str, "only the order"));
}
END_TEST

void add_dump_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_change_to_a_dump_shows_in_its_abridgement, 0, 100);
    tcase_add_test(tests, a_byte_differs_from_its_own_escape);
    tcase_add_test(tests, a_diff_counts_lines_and_stays_short);
}
