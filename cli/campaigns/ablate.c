#include <inttypes.h>
#include <stdio.h>

#include "cli/campaigns/campaign_options.h"
#include "results/explain/ablation.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/interrupt.h"

enum { SHOWN_FRAMES = 3 };

typedef struct {
    CampaignFlags *flags;
    Results *results;
    const Trace *trace;
    GArray *groups;
    Table *table;
    GString *conclusions;
} Ablation;

static void add_row(const Ablation *ablation, const SyncGroup *group, const SyncGroup *together)
{
    Table *table = ablation->table;
    g_autofree char *site = group->stack ? stack_describe(group->stack, SHOWN_FRAMES) : NULL;
    g_autofree char *result =
        group->finding
            ? g_strdup_printf("%" PRIu64 " of %" PRIu64 " states fail",
                              group->campaign.totals.failed, group->campaign.totals.states)
            : g_strdup_printf("no failure in %" PRIu64 " states%s%s",
                              group->campaign.totals.states - group->campaign.totals.failed,
                              group->campaign.totals.exhaustive ? " (exhaustive)" : "",
                              group->campaign.totals.failed ? ", but for those it has anyway" : "");
    table_text(table, group->campaign.model);
    table_text(table, group->path);
    table_integer(table, (int64_t)group->count);
    table_boolean(table, group->finding);
    if (group->finding) {
        table_integer(table, group->finding);
        table_null(table);
    } else {
        table_null(table);
        table_boolean(table, !together->finding);
    }
    table_text(table, result);
    table_text(table, site);
}

static void conclude(const Ablation *ablation, const char *model, guint spare,
                     const SyncGroup *together)
{
    GString *text = g_string_append(g_string_append(ablation->conclusions, model), ": ");
    if (spare < 2)
        g_string_append_printf(text, "%s group is needed.\n", spare ? "all but one" : "every");
    else if (together->finding)
        g_string_append_printf(
            text,
            "the %u groups that are not needed cannot all go together: see finding %" PRId64 ".\n",
            spare, together->finding);
    else
        g_string_append_printf(
            text,
            "with all %u groups that are not needed gone together, no failure in %" PRIu64
            " states.\n",
            spare, together->campaign.totals.states - together->campaign.totals.failed);
}

static bool ablate_under(const Ablation *ablation, const Source *source, GError **error)
{
    CampaignOptions *options = &ablation->flags->study.options;
    options->source = *source;
    SpareSyncs spare;
    if (!ablation_run(ablation->groups, ablation->results, options, ablation->trace, &spare, error))
        return false;
    ARRAY_EACH (const SyncGroup, group, ablation->groups)
        add_row(ablation, group, &spare.group);
    conclude(ablation, source->name, spare.count, &spare.group);
    return true;
}

static bool can_ablate(const Ablation *ablation, GError **error)
{
    ARRAY_EACH (const Source, source, ablation->flags->study.sources)
        if (source->observes)
            return fail(error, "ablate takes no kernel-* model; use ext4, xfs or btrfs");
    if (ablation->flags->confirm)
        return fail(error,
                    "ablate takes no --confirm: the kernel replays a trace with all its syncs");
    if (ablation->flags->study.options.shards > 1)
        return fail(error, "ablate takes no --shard: each of its answers needs a whole campaign");
    return ablation->groups->len || fail(error, "the trace has no sync to take out");
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    campaign_flags_add_checker(&flags, invocation);
    campaign_flags_add(&flags, invocation);
    g_autoptr(Trace) trace =
        cli_parse(invocation, error) && campaign_flags_resolve(&flags, &trace_target, error)
            ? trace_open(invocation->arguments[0], error)
            : NULL;
    if (!trace)
        return STATUS_ERROR;
    g_autoptr(GArray) groups = sync_groups_of(trace);
    g_autoptr(GString) conclusions = g_string_new(NULL);
    Ablation ablation = {
        .flags = &flags, .trace = trace, .groups = groups, .conclusions = conclusions};
    g_autoptr(Results) results = ablation.results =
        can_ablate(&ablation, error) ? results_open(invocation->db, RESULTS_CREATE, error) : NULL;
    if (!results)
        return STATUS_ERROR;
    interrupt_catch();
    ablation.table = table_new(invocation->format,
                               (const char *[]){"model", "path", "count", "needed", "finding",
                                                "together", "result", "site", NULL});
    bool ok = true;
    for (guint i = 0; ok && i < flags.study.sources->len; i++)
        ok = ablate_under(&ablation, &g_array_index(flags.study.sources, Source, i), error);
    table_end(ablation.table);
    if (ok && invocation->format == FORMAT_TABLE)
        printf("\n%s", conclusions->str);
    return status_of(ok);
}

const Command ablate_command = {
    .name = "ablate",
    .usage = "TRACE (--check COMMAND | --check-wal)",
    .summary = "Say which syncs the checker depends on",
    .details =
        "It groups the syncs by call site (record with --stacks), or else by path, takes out one\n"
        "group at a time, and checks the states that only its absence allows. `together` says "
        "whether\n"
        "all the groups that are not needed can go at once. No failure is not proof of safety.\n\n"
        "Example:\n"
        "  powercut ablate wal.trace --check-wal --model posix,ext4\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
