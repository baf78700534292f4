#include "cli/campaigns/campaign_options.h"

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    campaign_flags_add_checker(&flags, invocation);
    campaign_flags_add(&flags, invocation);
    if (!cli_parse(invocation, error) || !campaign_flags_resolve(&flags, &trace_target, error))
        return STATUS_ERROR;
    const char *path = invocation->arguments[0];
    g_autoptr(Trace) trace = trace_open(path, error);
    g_autoptr(Results) results = trace ? results_open(invocation->db, RESULTS_CREATE, error) : NULL;
    return results ? check_trace(&flags, invocation, results, trace, error) : STATUS_ERROR;
}

const Command check_command = {
    .name = "check",
    .usage = "TRACE (--check COMMAND | --check-wal)",
    .summary = "Run a crash campaign on a trace",
    .details =
        "The checker finds each crash state at the recorded directory's own path, and the acks\n"
        "from before the cut in $POWERCUT_ACKS. It may write there. The default model is posix.\n\n"
        "Example:\n"
        "  powercut check wal.trace --check-wal --model posix,strict\n"
        "  powercut check save.trace --check '! grep -q saved \"$POWERCUT_ACKS\" || grep new "
        "d/f'\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
