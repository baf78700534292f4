#include "cli/workloads/wal_options.h"

static Status run(Invocation *invocation, GError **error)
{
    g_auto(SimulatorFlags) flags = {0};
    simulator_flags_add(&flags, invocation);
    g_autoptr(Results) results =
        cli_parse(invocation, error) ? compare_policies(&flags, invocation, error) : NULL;
    return results ? campaigns_conclude(&flags.campaign, invocation, results, error) : STATUS_ERROR;
}

const Command wal_command = {
    .name = "wal",
    .usage = "",
    .summary = "Compare the fsync policies of checkpoint cleanup on the built-in WAL",
    .details =
        "Policies: remove-per-file, remove-batched, remove-status-first, recycle-per-file,\n"
        "recycle-no-sync, recycle-unguarded, recycle-frontier, recycle-marker,\n"
        "recycle-marker-only, recycle-owned-frontier, recycle-writer-syncs.\n"
        "The default models are posix, strict, ext4, xfs and btrfs. --seed also picks the "
        "schedules.\n\n"
        "Example:\n"
        "  powercut wal --policy recycle-frontier,recycle-marker --model strict --schedules 200\n"
        "  powercut wal --policy recycle-owned-frontier --preemptions 2\n",
    .run = run,
};
