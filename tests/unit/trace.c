#include <fcntl.h>

#include "fs/writeback/write_back.h"
#include "tests/support/scenario.h"
#include "tests/unit/suites.h"
#include "trace/disk/export.h"
#include "trace/disk/import.h"
#include "trace/disk/replay.h"
#include "trace/format/format.h"
#include "trace/tree/digest.h"

static const char sample[] = "create a A*10;run:;create b B*20;rename b a;fsync .;ack done";

static Hash final_digest(const char *text)
{
    g_autoptr(Trace) trace = scenario_trace(text);
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autoptr(Digester) digester = digester_new();
    return digester_digest(digester, cursor_seek(&cursor, trace->last));
}

START_TEST(a_digest_is_of_the_content_and_not_of_its_history)
{
    const Hash plain = final_digest("run:;mkdir d;create d/f AZB*10");
    ck_assert(plain ==
              final_digest("create x Q;mkdir e;run:;write x 8192 B;truncate x 8202;write x 0 A*96;"
                           "write x 96 A*4000;rename x e/f;rename e d"));
    ck_assert(plain != final_digest("run:;mkdir d;create d/f AZB*10Z*1"));
    ck_assert(plain != final_digest("run:;mkdir d;create d/f ZAB*10"));
    ck_assert(plain != final_digest("run:;mkdir d;create d/f AZB*10;chmod d/f 0600"));
    ck_assert(plain != final_digest("run:;mkdir d;create d/f AZB*10;ack x"));
    ck_assert(final_digest("run:;create a;create b") != final_digest("run:;create a;link a b"));
}
END_TEST

START_TEST(a_digest_does_not_depend_on_the_trees_before_it)
{
    g_autofree char *text = scenario_random((uint32_t)_i, 60);
    g_autoptr(Trace) trace = scenario_trace(text);
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autoptr(Digester) veteran = digester_new();
    for (Seq i = 0; i < 100; i++) {
        const Tree *tree = cursor_seek(&cursor, i * 37 % (trace->last + 1));
        g_autoptr(Digester) novice = digester_new();
        ck_assert(digester_digest(veteran, tree) == digester_digest(novice, tree));
    }
}
END_TEST

START_TEST(every_changed_byte_is_noticed)
{
    g_autoptr(Trace) good = scenario_trace(sample);
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(good->file, &size);
    for (size_t at = 0; at < size; at++) {
        uint8_t *copy = g_memdup2(bytes, size);
        copy[at] ^= 0x10;
        g_autoptr(GBytes) damaged = g_bytes_new_take(copy, size);
        g_autoptr(GError) error = NULL;
        g_autoptr(Trace) trace = trace_parse(damaged, NULL, &error);
        ck_assert_msg(!trace || (trace->damage && !trace->is_complete), "byte %zu", at);
        /* The good prefix is all that lies before the damaged record. */
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(good->file, 0, at);
        g_autoptr(Trace) prefix = trace_parse(part, NULL, NULL);
        ck_assert_int_eq(trace ? trace->last : -1, prefix ? prefix->last : -1);
        const bool is_version = at >= offsetof(TraceHeader, version) && at < sizeof(TraceHeader);
        ck_assert(!is_version || strstr(error->message, "newer"));
    }
}
END_TEST

START_TEST(a_trace_that_is_cut_short_has_its_whole_operations)
{
    g_autoptr(Trace) good = scenario_trace(sample);
    Seq last = -1;
    for (size_t size = 0; size < g_bytes_get_size(good->file); size++) {
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(good->file, 0, size);
        g_autoptr(Trace) trace = trace_parse(part, NULL, NULL);
        ck_assert(trace ? !trace->is_complete && trace->last >= last : last < 0);
        last = trace ? trace->last : last;
    }
    ck_assert_int_eq(last, good->last);
}
END_TEST

/* As a kill inside a write leaves it, where the file had been made longer ahead of time. */
START_TEST(a_record_that_stops_anywhere_before_zeros_is_no_damage)
{
    g_autoptr(Trace) good = scenario_trace(sample);
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(good->file, &size);
    for (size_t at = 0; at < size; at++) {
        g_autoptr(GBytes) padded =
            g_bytes_new_take(memcpy(g_malloc0(size + 4096), bytes, at), size + 4096);
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(good->file, 0, at);
        g_autoptr(Trace) prefix = trace_parse(part, NULL, NULL);
        g_autoptr(Trace) trace = trace_parse(padded, NULL, NULL);
        ck_assert_msg(!prefix || (trace && !trace->damage && trace->last >= prefix->last),
                      "byte %zu", at);
    }
}
END_TEST

START_TEST(names_that_leave_the_directory_are_refused)
{
    static const char *const names[] = {"..", ".", "", "a/b", "/etc", ACKS_NAME};
    g_auto(Tree) tree = tree_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ck_assert_int_ne(0, tree_admit(&tree, &(Op){.kind = OP_CREATE,
                                                    .dir = INO_ROOT,
                                                    .ino = tree.last_ino + 1,
                                                    .mode = S_IFREG,
                                                    .name = names[i]}));
}
END_TEST

static char *dump_real(Fd directory, const char *path)
{
    g_auto(Fd) scratch = file_open_scratch(NULL);
    g_autoptr(Writer) writer = writer_new(scratch);
    g_auto(Tree) tree = tree_new();
    ck_assert(tree_import(&tree, writer, directory, path, NULL));
    return tree_dump(&tree);
}

/* Odd seeds write the difference back, even ones replay the operations. */
START_TEST(a_real_directory_ends_as_the_tree_does)
{
    g_autofree char *text = scenario_random((uint32_t)_i, 80);
    g_autoptr(Trace) trace = scenario_trace(text);
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autofree char *path = g_dir_make_tmp("powercut-test-XXXXXX", NULL);
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY);
    g_autoptr(GError) error = NULL;
    g_auto(Tree) middle = tree_fork(cursor_seek(&cursor, _i % 2 ? trace->last / 2 : 0));
    ck_assert(tree_export(&middle, INO_ROOT, directory, path, NULL));
    g_autoptr(Replay) replay = replay_new(trace, &directory);
    if (_i % 2)
        write_back(&middle, cursor_seek(&cursor, trace->last), INO_ROOT, directory, path, &error);
    for (Seq seq = 1; _i % 2 == 0 && seq <= trace->last && replay_op(replay, seq, &error);)
        seq++;
    ck_assert_msg(!error, "%s", error ? error->message : "");
    g_autofree char *expected = tree_dump(cursor_seek(&cursor, trace->last));
    g_autofree char *found = dump_real(directory, path);
    g_autoptr(GPtrArray) names = file_list(directory);
    ck_assert_str_eq(strchr(found, ']'), strchr(expected, ']'));
    ck_assert(!names->len || *(char *)names->pdata[0] != '.');
    ck_assert(file_remove_all(AT_FDCWD, path));
}
END_TEST

void add_trace_tests(TCase *tests)
{
    tcase_add_test(tests, a_digest_is_of_the_content_and_not_of_its_history);
    tcase_add_loop_test(tests, a_digest_does_not_depend_on_the_trees_before_it, 0, 5);
    tcase_add_test(tests, every_changed_byte_is_noticed);
    tcase_add_test(tests, a_trace_that_is_cut_short_has_its_whole_operations);
    tcase_add_test(tests, a_record_that_stops_anywhere_before_zeros_is_no_damage);
    tcase_add_test(tests, names_that_leave_the_directory_are_refused);
    tcase_add_loop_test(tests, a_real_directory_ends_as_the_tree_does, 0, 40);
}
