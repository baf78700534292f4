/* Runs random schedules of the WAL simulator on a mount and in memory. Prints where their traces
 * differ, and then fails.
 *
 *     schedules SEEDS */
#include <stdio.h>

#include "tests/support/schedules.h"
#include "trace/format/describe.h"
#include "trace/tree/digest.h"
#include "util/helper.h"
#include "workloads/simulator/simulator.h"

/* The operation, who made it, and the tree after it. */
static char *describe_cut(Cursor *cursor, Seq cut)
{
    if (cut > cursor->trace->last)
        return g_strdup("the end");
    g_autoptr(Digester) digester = digester_new();
    g_autofree char *op = cut ? op_describe(cursor, cut) : g_strdup("the start");
    char digest[HASH_TEXT_SIZE];
    return g_strdup_printf(
        "%s by %s, to %s", op, cut ? trace_op(cursor->trace, cut)->actor : "none",
        hash_format(digester_digest(digester, cursor_seek(cursor, cut)), digest));
}

static bool are_alike(const Trace *mounted, const Trace *in_memory, GError **error)
{
    g_auto(Cursor) first = cursor_new(mounted);
    g_auto(Cursor) second = cursor_new(in_memory);
    for (Seq cut = 0; cut <= MAX(mounted->last, in_memory->last); cut++) {
        g_autofree char *real = describe_cut(&first, cut);
        g_autofree char *simulated = describe_cut(&second, cut);
        if (strcmp(real, simulated) != 0)
            return fail(error, "#%d is %s, but in memory %s", cut, real, simulated);
    }
    return true;
}

static bool compare(uint32_t seed, GError **error)
{
    const SimulatorOptions options = {.segment_size = WAL_MIN_SEGMENT << seed % 3,
                                      .segments = 3,
                                      .old_segments = 1 + seed / 2 % 3,
                                      .writers = 1 + seed / 3 % 3,
                                      .preallocates = seed % 2};
    const Policy *policy = policy_for_seed(seed);
    g_autoptr(Simulator) simulator = simulator_new(&options, error);
    g_autoptr(Trace) mounted = simulator ? simulator_record(simulator, policy, seed, error) : NULL;
    g_autoptr(Trace) in_memory = schedule_in_memory(&options, policy, seed);
    return mounted && are_alike(mounted, in_memory, error);
}

int main(int argc, char **argv)
{
    helper_dispatch(argv);
    g_autoptr(GError) error = NULL;
    const uint32_t seeds = argc == 2 ? (uint32_t)g_ascii_strtoull(argv[1], NULL, 10) : 0;
    for (uint32_t seed = 0; seed < seeds; seed++)
        if (!compare(seed, &error)) {
            printf("seed %u: %s\n", seed, error->message);
            return 1;
        }
    return seeds ? 0 : 2;
}
