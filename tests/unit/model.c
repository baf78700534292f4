#include <sys/stat.h>

#include "crashgen/sampling/sampling.h"
#include "tests/unit/oracle.h"
#include "tests/unit/suites.h"

enum { SEEDS_PER_TEST = 60 };

static void check_subset(GHashTable *some, GHashTable *all, const char *claim, const char *text)
{
    const char *missing = state_missing_from(some, all);
    ck_assert_msg(!missing, "%s: %s in %s", claim, missing, text);
}

START_TEST(the_generator_agrees_with_brute_force)
{
    unsigned compared = 0;
    for (uint32_t seed = (uint32_t)_i * SEEDS_PER_TEST; seed < (uint32_t)(_i + 1) * SEEDS_PER_TEST;
         seed++) {
        g_autofree char *text = scenario_random(seed, 3 + seed % 6);
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(GHashTable) expected = oracle_states(
            trace, (OracleOptions){.is_strict = seed % 2, .sector = 4096, .describe = tree_dump});
        if (!expected)
            continue;
        g_autoptr(GHashTable) found = allowed_states(trace, seed % 2 ? "strict" : "posix");
        check_subset(expected, found, "missed", text);
        check_subset(found, expected, "made up", text);
        compared++;
    }
    ck_assert_uint_gt(compared, SEEDS_PER_TEST * 3 / 4);
}
END_TEST

static void append_attributes(GString *text, const Tree *tree, Ino ino)
{
    const Inode *inode = tree_inode(tree, ino);
    g_string_append_printf(text, "(%o %u:%u", inode->mode & ALLPERMS, inode->uid, inode->gid);
    MAP_EACH (Edge, entry, inode->entries) {
        g_string_append_printf(text, " %s", entry.item->name);
        append_attributes(text, tree, entry.item->ino);
    }
    g_string_append_c(text, ')');
}

static char *dump_with_attributes(const Tree *tree)
{
    g_autofree char *dump = tree_dump(tree);
    GString *text = g_string_new(dump);
    g_string_append(text, " .");
    append_attributes(text, tree, INO_ROOT);
    return g_string_free(text, false);
}

static char *dump_with_times(const Tree *tree)
{
    g_autofree char *dump = tree_dump(tree);
    GString *text = g_string_new(dump);
    MAP_EACH (Inode, inode, tree->inodes)
        if (S_ISREG(inode.item->mode) && inode.item->name_count)
            g_string_append_printf(text, " @%d", (int)inode.item->mtime);
    return g_string_free(text, false);
}

typedef struct {
    char *(*describe)(const Tree *state);
    const Effects *effects;
    Cursor *cursor;
    GHashTable *dumps;
} Found;

static void check_blocks(const Tree *tree)
{
    MAP_EACH (Inode, file, tree->inodes) {
        const Inode *inode = file.item;
        if (!S_ISREG(inode->mode) || !inode->name_count)
            continue;
        uint64_t allocated = 0;
        for (uint64_t at = 0; at < MAX(inode->size, intervals_hull(inode->allocation).to);
             at += BLOCK_BYTES) {
            const Span span = extents_span(inode->content, (Range){at, at + BLOCK_BYTES});
            const Allocation allocation = intervals_at(inode->allocation, at);
            allocated += allocation == BLOCK_HOLE ? 0 : BLOCK_BYTES;
            if (allocation == BLOCK_WRITTEN ? at >= inode->size
                                            : span.bytes || span.length < BLOCK_BYTES)
                ck_abort_msg("the block at %d does not fit its content", (int)at);
        }
        if (allocated != inode->allocated)
            ck_abort_msg("the count of blocks is wrong");
    }
}

static Offer add_dump(void *context, Seq cut, GArray *losses)
{
    const Found *found = context;
    g_autoptr(State) state = state_new(found->effects, found->cursor, cut, losses);
    check_blocks(&state->tree);
    return g_hash_table_add(found->dumps, found->describe(&state->tree)) ? OFFER_NEW : OFFER_SEEN;
}

static GHashTable *searched_states(const Trace *trace, const char *model, OracleOptions options)
{
    g_autoptr(Effects) effects = effects_on_medium(
        trace, (Medium){.sector = options.sector, .has_garbage = options.has_garbage}, NULL);
    g_autoptr(Plan) plan = plan_new(effects, model_named(model, NULL));
    g_auto(Cursor) cursor = cursor_new(trace);
    Found found = {.describe = options.describe,
                   .effects = effects,
                   .cursor = &cursor,
                   .dumps = state_set_new()};
    ck_assert((options.loses_times ? search_every_cut
                                   : search_run)(&(Search){.plan = plan,
                                                           .loses_times = options.loses_times,
                                                           .budget = STATES_ALL,
                                                           .offer = add_dump,
                                                           .context = &found}));
    return found.dumps;
}

/* False if the oracle cannot tell. */
static bool agrees_with_oracle(const char *text, OracleOptions options)
{
    g_autoptr(Trace) trace = scenario_trace(text);
    options.describe = options.loses_times ? dump_with_times : dump_with_attributes;
    g_autoptr(GHashTable) expected = oracle_states(trace, options);
    if (!expected)
        return false;
    g_autoptr(GHashTable) found =
        searched_states(trace, options.is_strict ? "strict" : "posix", options);
    check_subset(expected, found, "missed", text);
    check_subset(found, expected, "made up", text);
    return true;
}

START_TEST(it_agrees_on_attributes_every_kind_of_sync_and_small_sectors)
{
    const uint32_t sector = _i % 2 ? 512 : 4096;
    unsigned compared = 0;
    for (uint32_t seed = (uint32_t)_i * SEEDS_PER_TEST; seed < (uint32_t)(_i + 1) * SEEDS_PER_TEST;
         seed++) {
        g_autofree char *text = scenario_random_syncs(seed, 4 + seed % 5, sector);
        compared +=
            agrees_with_oracle(text, (OracleOptions){.is_strict = seed % 2, .sector = sector});
    }
    ck_assert_uint_gt(compared, SEEDS_PER_TEST * 3 / 4);
}
END_TEST

START_TEST(it_agrees_on_volumes_extended_attributes_nameless_files_and_garbage)
{
    unsigned compared = 0;
    for (uint32_t seed = (uint32_t)_i * SEEDS_PER_TEST; seed < (uint32_t)(_i + 1) * SEEDS_PER_TEST;
         seed++) {
        g_autofree char *text = scenario_random_features(seed, 3 + seed % 4);
        compared +=
            agrees_with_oracle(text, (OracleOptions){.has_garbage = seed % 2, .sector = 4096});
    }
    ck_assert_uint_gt(compared, SEEDS_PER_TEST * 3 / 4);
}
END_TEST

START_TEST(it_agrees_on_lost_times)
{
    unsigned compared = 0;
    for (uint32_t seed = 0; seed < SEEDS_PER_TEST; seed++) {
        g_autofree char *text =
            _i ? scenario_random_features(seed, 4) : scenario_random_syncs(seed, 5, 4096);
        g_autofree char *touched = g_strconcat(text, ";create z;utimens z 999", NULL);
        compared +=
            agrees_with_oracle(touched, (OracleOptions){.loses_times = true, .sector = 4096});
    }
    ck_assert_uint_gt(compared, SEEDS_PER_TEST * 3 / 4);
}
END_TEST

/* Each operation's time is its number, counted from the first of the setup. */
static const struct {
    const char *model, *scenario, *state;
    bool is_allowed;
} time_rulings[] = {
    {"ext4", "create f A;run:;write f 0 B;fdatasync f;ack k", "[k] f=4096:B*4096 @2", true},
    {"xfs", "create f A;run:;write f 0 B;fdatasync f;ack k", "[k] f=4096:B*4096 @2", true},
    {"btrfs", "create f A;run:;write f 0 B;fdatasync f;ack k", "[k] f=4096:B*4096 @2", false},
    {"process", "create f A;run:;write f 0 B", "[] f=4096:B*4096 @2", false},
    {"ext4", "create f A;run:;write f 0 B;fsync f;ack k", "[k] f=4096:B*4096 @2", false},
    {"ext4", "create f A;run:;write f 0 B;rename f g", "[] g=4096:B*4096 @2", false},
    {"posix", "create f A;run:;write f 0 B;rename f g", "[] g=4096:B*4096 @2", true},
    {"ext4", "create a;create b;run:;utimens a 7;utimens b 8", "[] a=0: b=0: @1 @8", false},
    {"ext4", "create a;create b;run:;utimens a 7;utimens b 8;ack k", "[k] a=0: b=0: @7 @2", true},
};

START_TEST(a_journal_keeps_times_in_order)
{
    g_autoptr(Trace) trace = scenario_trace(time_rulings[_i].scenario);
    g_autoptr(GHashTable) states = searched_states(
        trace, time_rulings[_i].model,
        (OracleOptions){.loses_times = true, .sector = 4096, .describe = dump_with_times});
    ck_assert_msg(g_hash_table_contains(states, time_rulings[_i].state) ==
                      time_rulings[_i].is_allowed,
                  "%s", time_rulings[_i].scenario);
}
END_TEST

static char *count_blocks(const Tree *tree)
{
    const Inode *file = tree_inode(tree, tree_lookup(tree, INO_ROOT, "f"));
    g_autofree char *dump = tree_dump(tree);
    return g_strdup_printf("%s in %d", dump, (int)(file->allocated / BLOCK_BYTES));
}

static const char *const block_counts[][2] = {
    {"create f;run:;write f 0 AB", "[] f=8192:0*4096+B*4096 in 1"},
    {"create f;fallocate f 0 8192;run:;write f 0 AB", "[] f=8192:0*4096+B*4096 in 2"},
    {"create f;reserve f 0 16384;run:;write f 0 A;ack k", "[k] f=0: in 4"},
    {"create f AZ;run:;truncate f 0;ack k", "[k] f=8192:A*4096+0*4096 in 2"},
    {"create f AZ;run:;punch f 0 8192;ack k", "[k] f=8192:A*4096+0*4096 in 2"},
};

START_TEST(a_state_has_the_blocks_that_its_losses_leave)
{
    g_autoptr(Trace) trace = scenario_trace(block_counts[_i][0]);
    g_autoptr(GHashTable) states =
        searched_states(trace, "posix", (OracleOptions){.sector = 4096, .describe = count_blocks});
    ck_assert_msg(g_hash_table_contains(states, block_counts[_i][1]), "%s", block_counts[_i][0]);
}
END_TEST

START_TEST(each_model_allows_what_the_narrower_ones_do)
{
    for (uint32_t seed = 0; seed < 5 * SEEDS_PER_TEST; seed++) {
        g_autofree char *text = _i ? scenario_random_features(seed, 4) : scenario_random(seed, 6);
        g_autoptr(Trace) trace = scenario_trace(text);
        g_autoptr(GHashTable) process = allowed_states(trace, "process");
        g_autoptr(GHashTable) posix = allowed_states(trace, "posix");
        g_autoptr(GHashTable) strict = allowed_states(trace, "strict");
        for (const Model *model = all_models; model->name; model++) {
            g_autoptr(GHashTable) real =
                model->order ? allowed_states(trace, model->name) : g_hash_table_ref(process);
            check_subset(process, real, model->name, text);
            check_subset(real, posix, model->name, text);
        }
        check_subset(posix, strict, "strict lacks", text);
    }
}
END_TEST

#define DEFAULT_ACL "system.posix_acl_default"

static const struct {
    const char *model, *scenario, *state;
    bool is_allowed;
} rulings[] = {
    {"posix", "create log A;run:;rename log log.1;create log", "[] log=0:", false},
    {"posix", "run:;create f A;fsync f;ack k", "[k]", true},
    {"posix", "run:;mkdir d;create d/f;fsync d;ack k", "[k]", true},
    {"posix", "create f A;run:;mkdir d;rename f d/f", "[]", false},
    {"posix", "create a A;run:;link a b;unlink a", "[]", false},
    {"posix", "mkdir d;create d/f;run:;unlink d/f;rmdir d;fsync .;ack k", "[k] d/", false},
    {"posix", "create f A;run:;write f 0 B*10;write f 10 C*10", "[] f=4096:A*10+C*10+A*4076",
     false},
    {"posix", "create f AA;run:;write f 0 B;msync f 4096 4096;ack k", "[k] f=8192:A*8192", true},
    {"posix", "create f AA;run:;write f 0 B;msync f 0 4096;ack k", "[k] f=8192:A*8192", false},
    {"posix", "create f AA;run:;open f trunc dsync;write f 0 B;ack k", "[k] f=8192:B*4096+A*4096",
     false},
    {"posix", "create a;run:;rename a b;fdatasync b;fsync .;ack k", "[k] a=0:", false},
    {"strict", "create a;run:;rename a b;fdatasync b;fsync .;ack k", "[k] a=0:", true},
    {"strict", "create a;run:;rename a b;fsync .;fsync b;ack k", "[k] a=0:", false},
    {"strict", "create a;run:;rename a b;syncfs;ack k", "[k] a=0:", false},
    {"process", "run:;create f A;ack k", "[k] f=0:", false},
    {"posix", "create f AA;run:;write f 4096 B;failed-sync f 4200 100;fsync f;ack k",
     "[k] f=8192:A*8192", true},
    {"posix", "create f A;run:;write f 0 B;failed-syncfs .;syncfs;ack k", "[k] f=4096:A*4096",
     true},
    {"posix", "create f A;run:;write f 0 B;failed-sync .;syncfs;ack k", "[k] f=4096:A*4096", false},
    {"ext4", "create f;run:;setxattr f user.p 1;setxattr f user.q 2", "[] f{user.q=2}=0:", false},
    {"posix", "mkdir d;setxattr d " DEFAULT_ACL " x;run:;mkdir d/e;setxattr d/e " DEFAULT_ACL " x",
     "[] d/{" DEFAULT_ACL "=x} d/e/", false},
    {"posix", "mkdir d;run:;mkdir d/e;setxattr d/e " DEFAULT_ACL " x;fsync d;ack k", "[k] d/ d/e/",
     true},
    {"posix", "create f;run:;setxattr f user.p 1;setxattr f user.q 2", "[] f{user.q=2}=0:", true},
    {"ext4", "run:;tmpfile %t .;write %t 0 A;fsync %t;link %t f", "[] f=0:", false},
    {"ext4", "run:;tmpfile %t .;write %t 0 A;fsync %t;link %t f;ack k", "[k]", true},
    {"ext4", "volume /v;run:;create /v/a;create b;fsync .;ack k", "[k] /v/ b=0:", true},
    {"ext4", "volume /v;run:;create /v/a;create b;fsync /v;ack k", "[k] /v/ b=0:", false},
    {"xfs", "volume /v;run:;create /v/a;create b", "[] /v/ b=0:", true},
    {"ext4", "create f;run:;write f 0 AB", "[] f=8192:0*4096+B*4096", true},
    {"ext4", "run:;create a A;sync_file_range a 0 4096 bwa;ack k", "[k] a=0:", true},
    {"ext4", "run:;create a A;sync_file_range a 0 4096 bwa;rename a b", "[] b=0:", false},
    {"xfs", "run:;create a A;sync_file_range a 0 4096 bwa;rename a b", "[] b=0:", false},
    {"btrfs", "run:;create a A;sync_file_range a 0 4096 bwa;rename a b", "[] b=0:", true},
    {"ext4", "run:;create a A;sync_file_range a 0 4096 w;rename a b", "[] b=0:", true},
    {"ext4", "run:;create a A;sync_file_range a 0 4096 w;sync_file_range a 0 4096 b;fsync .;ack k",
     "[k] a=0:", false},
    {"ext4", "create a A;create b;run:;write a 0 B;sync_file_range a 0 4096 bwa;fdatasync b;ack k",
     "[k] a=4096:A*4096 b=0:", false},
    {"ext4", "create a;create b;run:;write a 0 B;sync_file_range a 0 4096 bwa;fdatasync b;ack k",
     "[k] a=0: b=0:", true},
    {"ext4",
     "create a A;run:;write a 0 B;sync_file_range a 0 4096 w;write a 0 C;sync_file_range a 0 4096 "
     "wa;fsync .;ack k",
     "[k] a=4096:B*4096", true},
    {"ext4", "create a;truncate a 4096;run:;create b;write a 0 A", "[] a=4096:A*4096", false},
    {"ext4", "create a Z;run:;create b;write a 0 A", "[] a=4096:A*4096", true},
};

START_TEST(the_rules_decide_these_cases)
{
    g_autoptr(Trace) trace = scenario_trace(rulings[_i].scenario);
    g_autoptr(GHashTable) states = allowed_states(trace, rulings[_i].model);
    ck_assert_msg(g_hash_table_contains(states, rulings[_i].state) == rulings[_i].is_allowed, "%s",
                  rulings[_i].scenario);
}
END_TEST

void add_model_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_generator_agrees_with_brute_force, 0, 10);
    tcase_add_loop_test(tests, it_agrees_on_attributes_every_kind_of_sync_and_small_sectors, 0, 10);
    tcase_add_loop_test(tests, it_agrees_on_volumes_extended_attributes_nameless_files_and_garbage,
                        0, 4);
    tcase_add_loop_test(tests, it_agrees_on_lost_times, 0, 2);
    tcase_add_loop_test(tests, a_journal_keeps_times_in_order, 0, G_N_ELEMENTS(time_rulings));
    tcase_add_loop_test(tests, a_state_has_the_blocks_that_its_losses_leave, 0,
                        G_N_ELEMENTS(block_counts));
    tcase_add_loop_test(tests, each_model_allows_what_the_narrower_ones_do, 0, 2);
    tcase_add_loop_test(tests, the_rules_decide_these_cases, 0, G_N_ELEMENTS(rulings));
}
