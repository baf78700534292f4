#include "tests/unit/suites.h"
#include "trace/tree/intervals.h"
#include "util/array.h"

enum { SIZE = 300, VERSIONS = 200 };

static Range random_range(GRand *random)
{
    const uint64_t from = (uint64_t)g_rand_int_range(random, 0, SIZE);
    return (Range){
        from, (uint64_t)g_rand_int_range(random, (gint32)from, (gint32)MIN(SIZE, from + 40) + 1)};
}

static void check_diff(Extents a, Extents b, const uint8_t *const *a_sources,
                       const uint8_t *const *b_sources)
{
    bool differs[SIZE] = {false};
    g_autoptr(GArray) ranges = extents_diff(a, b);
    ARRAY_EACH (Range, range, ranges)
        memset(differs + range->from, true, range->to - range->from);
    for (size_t at = 0; at < SIZE; at++)
        if (differs[at] != (a_sources[at] != b_sources[at]))
            ck_abort_msg("the diff is wrong at %zu", at);
}

/* Each version is an edited copy of an earlier one, which must stay as it was. */
START_TEST(copies_behave_like_separate_arrays)
{
    static const uint8_t source[2 * SIZE];
    static const uint8_t *expected[VERSIONS][SIZE];
    Extents versions[VERSIONS] = {NULL};
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int version = 1; version < VERSIONS; version++) {
        const int parent = g_rand_int_range(random, MAX(0, version - 4), version);
        const Range range = random_range(random);
        const uint8_t *bytes =
            g_rand_int_range(random, 0, 4) ? source + g_rand_int_range(random, 0, SIZE) : NULL;
        versions[version] = map_share(versions[parent]);
        extents_put(&versions[version], range, bytes);
        memcpy(expected[version], expected[parent], sizeof *expected);
        for (uint64_t at = range.from; at < range.to; at++)
            expected[version][at] = bytes ? bytes + (at - range.from) : NULL;
    }
    for (int version = 0; version < VERSIONS; version++) {
        for (uint64_t at = 0; at < SIZE; at++)
            if (extents_span(versions[version], (Range){at, SIZE}).bytes != expected[version][at])
                ck_abort_msg("version %d is wrong", version);
        const int other = g_rand_int_range(random, version, VERSIONS);
        check_diff(versions[version], versions[other], expected[version], expected[other]);
        extents_release(versions[version]);
    }
}
END_TEST

START_TEST(intervals_behave_like_an_array)
{
    int32_t expected[SIZE + 1] = {0};
    g_auto(Intervals) intervals = NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int round = 0; round < VERSIONS; round++) {
        const Range range = random_range(random), query = random_range(random);
        const int32_t value = g_rand_int_range(random, 0, 3);
        intervals_set(&intervals, range, value);
        for (uint64_t at = range.from; at < range.to; at++)
            expected[at] = value;
        uint64_t first = query.from;
        while (first < query.to && !expected[first])
            first++;
        const Range next = intervals_next(intervals, query);
        ck_assert(first == query.to ? range_is_empty(next) : next.from == first);
        ck_assert_int_eq(intervals_at(intervals, query.from), expected[query.from]);
    }
}
END_TEST

void add_extents_tests(TCase *tests)
{
    tcase_add_loop_test(tests, copies_behave_like_separate_arrays, 0, 5);
    tcase_add_loop_test(tests, intervals_behave_like_an_array, 0, 5);
}
