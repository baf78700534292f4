#include "cli/campaigns/matrix.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "util/array.h"

static void add_verdicts(const Study *study, Table *table, const Trial *trial)
{
    ARRAY_EACH (const CampaignRow, campaign, trial->campaigns) {
        g_autofree char *failed =
            campaign->totals.failed ? g_strdup_printf("FAIL %" PRIu64 "/", campaign->totals.failed)
                                    : NULL;
        const bool has_bound = !campaign->totals.exhaustive && campaign->totals.complete_to > 0;
        g_autofree char *bound =
            has_bound ? g_strdup_printf(" K=%d", campaign->totals.complete_to) : NULL;
        g_autofree char *cell =
            g_strdup_printf("%s%" PRIu64 "%s", failed ?: "pass ", campaign->totals.states,
                            campaign->totals.exhaustive ? "*" : (bound ?: ""));
        table_text(table, cell);
    }
    for (guint i = trial->campaigns->len; i < study->sources->len; i++)
        table_null(table);
}

static void add_campaign(Table *table, const CampaignRow *campaign)
{
    table_text(table, campaign->model);
    table_text(table, campaign->totals.failed ? "fail" : "pass");
    table_integer(table, campaign->id);
    table_integer(table, (int64_t)campaign->totals.states);
    table_integer(table, (int64_t)campaign->totals.failed);
    table_integer(table, campaign->totals.exhaustive);
}

/* `campaign` is NULL for all of the trial's. */
static void add_line(const Study *study, Table *table, const Trial *trial,
                     const CampaignRow *campaign)
{
    for (size_t i = 0; study->target->label_names[i]; i++)
        table_text(table, trial->labels[i]);
    if (campaign)
        add_campaign(table, campaign);
    else
        add_verdicts(study, table, trial);
    for (size_t i = 0; study->target->figure_names[i]; i++)
        if (isnan(trial->figures[i]))
            table_null(table);
        else
            table_real(table, trial->figures[i], study->target->decimals);
}

void print_matrix(const Study *study, Format format)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)study->target->label_names);
    for (guint i = 0; format == FORMAT_TABLE && i < study->sources->len; i++)
        g_strv_builder_add(builder, g_array_index(study->sources, Source, i).name);
    if (format != FORMAT_TABLE)
        g_strv_builder_add_many(builder, "model", "verdict", "campaign", "states", "failed",
                                "exhaustive", NULL);
    g_strv_builder_addv(builder, (const char **)study->target->figure_names);
    g_auto(GStrv) columns = g_strv_builder_end(builder);
    Table *table = table_new(format, (const char *const *)columns);
    ARRAY_EACH (const Trial, trial, study->trials) {
        if (format == FORMAT_TABLE)
            add_line(study, table, trial, NULL);
        else
            ARRAY_EACH (const CampaignRow, campaign, trial->campaigns)
                add_line(study, table, trial, campaign);
    }
    table_end(table);
    if (format == FORMAT_TABLE)
        puts("\nNumbers are failing/checked states. The search was not exhaustive, except where "
             "there is a *.\nK=1 means that it had every state with up to 1 operation lost or "
             "torn.");
}
