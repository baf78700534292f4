/* Trees of several volumes, as real files. */
#include <fcntl.h>

#include "tests/support/scenario.h"
#include "tests/unit/suites.h"
#include "trace/disk/export.h"
#include "trace/disk/gather.h"
#include "trace/disk/replay.h"
#include "util/scratch.h"

/* In `text`, @ stands for the scratch directory. */
static Trace *trace_in(const Scratch *scratch, const char *text)
{
    g_autoptr(GString) filled = g_string_new(text);
    g_string_replace(filled, "@", scratch->path, 0);
    return scenario_trace(filled->str);
}

static Fd make_directory(const Scratch *scratch, const char *name)
{
    g_autofree char *path = scratch_subdirectory(scratch, name, NULL);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void check_file(const Scratch *scratch, const char *name, const char *expected)
{
    g_autofree char *path = g_build_filename(scratch->path, name, NULL);
    g_autofree char *text = NULL;
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", name);
    ck_assert_str_eq(text, expected);
}

static void check_empty(Fd directory)
{
    g_autoptr(GPtrArray) names = file_list(directory);
    ck_assert_uint_eq(names->len, 0);
}

START_TEST(a_further_volume_is_written_inside_the_copy_and_its_links_lead_there)
{
    g_autoptr(Scratch) scratch = scratch_new(NULL, NULL);
    g_auto(Fd) real = make_directory(scratch, "wal");
    g_auto(Fd) copy = make_directory(scratch, "copy");
    g_autoptr(Trace) trace = trace_in(
        scratch,
        "mkdir d;create data D*1;symlink @/alias brought;volume @/wal brought;mkdir @/wal/e;create "
        "@/wal/e/f F*2;link @/wal/e/f @/wal/g;"
        "symlink @/wal/e d/deep;symlink /scenario/data @/wal/e/back;symlink @/wall beside;run:");
    ck_assert(tree_export_all(trace, trace_start(trace), copy, "copy", NULL));
    check_empty(real);
    check_file(scratch, "copy/brought/g", "FF");
    check_file(scratch, "copy/d/deep/f", "FF");
    check_file(scratch, "copy/d/deep/back", "D");
    g_autofree char *link = g_build_filename(scratch->path, "copy/beside", NULL);
    g_autofree char *target = g_file_read_link(link, NULL);
    ck_assert(g_str_has_suffix(target, "/wall") && g_path_is_absolute(target));
}
END_TEST

START_TEST(a_replay_acts_in_the_directories_that_it_is_given)
{
    g_autoptr(Scratch) scratch = scratch_new(NULL, NULL);
    g_auto(Fd) real = make_directory(scratch, "wal");
    g_auto(Fd) first = make_directory(scratch, "first");
    g_auto(Fd) second = make_directory(scratch, "second");
    g_autoptr(Trace) trace = trace_in(
        scratch, "volume @/wal;create @/wal/a A*1;run:;create a B*1;rename @/wal/a @/wal/b;tmpfile "
                 "%t @/wal;write %t 0 C*3;chmod %t 0600;"
                 "sync_file_range %t 0 3 bwa;link %t @/wal/a;write @/wal/a 3 D*1;syncfs @/wal");
    ck_assert(tree_export(trace_start(trace), INO_ROOT, first, "first", NULL));
    check_empty(first);
    ck_assert(tree_export(trace_start(trace), g_array_index(trace->volumes, TraceVolume, 1).root,
                          second, "second", NULL));
    g_autoptr(Replay) replay = replay_new(trace, (Fd[]){first, second});
    for (Seq seq = 1; seq <= trace->last; seq++)
        ck_assert_msg(replay_op(replay, seq, NULL), "operation %d", seq);
    check_empty(real);
    check_file(scratch, "first/a", "B");
    check_file(scratch, "second/a", "CCCD");
    check_file(scratch, "second/b", "A");
}
END_TEST

void add_volume_tests(TCase *tests)
{
    tcase_add_test(tests, a_further_volume_is_written_inside_the_copy_and_its_links_lead_there);
    tcase_add_test(tests, a_replay_acts_in_the_directories_that_it_is_given);
}
