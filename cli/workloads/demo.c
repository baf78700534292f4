#include <stdio.h>

#include "cli/results/summary.h"
#include "cli/workloads/wal_options.h"
#include "util/interrupt.h"

static Status run(Invocation *invocation, GError **error)
{
    g_auto(SimulatorFlags) flags = {0};
    simulator_flags_add(&flags, invocation);
    if (!cli_parse(invocation, error))
        return STATUS_ERROR;
    /* The search of the races is what finds the failures. */
    if (!flags.schedules && !flags.preemptions)
        flags.schedules = g_strdup("10");
    const bool is_for_person = invocation->format == FORMAT_TABLE;
    if (is_for_person)
        puts("Which ways to clean up a write-ahead log survive a power cut?\n");
    g_autoptr(Results) results = compare_policies(&flags, invocation, error);
    if (!results)
        return STATUS_ERROR;
    if (interrupt_signal())
        return status_of(fail(error, "interrupted"));
    int64_t id;
    g_autofree char *ids = campaign_ids(&flags.campaign);
    if (!results_rarest_finding(results, ids, &id, error))
        return STATUS_ERROR;
    if (!is_for_person || !id)
        return STATUS_OK;
    g_autoptr(Reconstruction) rebuilt = reconstruction_load(results, id, error);
    if (!rebuilt)
        return STATUS_ERROR;
    puts("\nThe failure that the fewest models allow:\n");
    print_explanation(rebuilt, invocation->db, false);
    return STATUS_OK;
}

const Command demo_command = {
    .name = "demo",
    .usage = "",
    .summary = "Compare the policies on the built-in WAL, and explain one failure",
    .details = "It is `wal --schedules 10`, then `show`, and exits with 0 once it has run.\n\n"
               "Example:\n"
               "  powercut demo\n",
    .run = run,
};
