#include "results/report/report.h"

#include "results/report/finding.h"
#include "results/report/overview.h"
#include "results/report/page_file.h"
#include "results/report/template.h"
#include "util/embed.h"
#include "util/text.h"

EMBED_TEXT(page_html, "results/report/page.html");

enum {
    LISTED_FINDINGS = 500,
    EXPLAINED_FINDINGS = 40,
    /* Explaining a finding reads its whole trace. */
    OPERATIONS_BUDGET = 10 * 1000 * 1000
};

static bool is_explained(const json_t *finding, uint64_t explained)
{
    const uint64_t turn = (uint64_t)listed_number(finding, "turn");
    if (explained != REPORT_AUTOMATIC)
        return turn <= explained;
    return turn == 1 || (turn <= EXPLAINED_FINDINGS &&
                         listed_number(finding, "operations_so_far") <= OPERATIONS_BUDGET);
}

/* Keeps the first error in `damage`. */
static json_t *explain_or_excuse(Results *results, int64_t id, GError **damage)
{
    g_autoptr(GError) error = NULL;
    json_t *values = finding_values(results, id, &error);
    if (values)
        return values;
    if (!*damage)
        error_set(damage, 0, "the report lacks the explanation of finding %" G_GINT64_FORMAT ": %s",
                  id, error->message);
    g_autofree char *reason = text_escape(error->message, -1, ESCAPE_ONE_LINE);
    return json_pack("{ss}", "error", reason);
}

static json_t *page_values(Results *results, uint64_t explained, GError **damage, GError **error)
{
    g_autoptr(json_t) findings =
        results_list_findings(results, MAX(explained, (uint64_t)LISTED_FINDINGS), error);
    g_autoptr(json_t) campaigns = findings ? results_list_campaigns(results, error) : NULL;
    if (!campaigns)
        return NULL;
    const json_int_t total = listed_number(json_array_get(findings, 0), "total");
    json_int_t unexplained = total;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        if (!is_explained(finding, explained))
            continue;
        json_object_set_new(finding, "explanation",
                            explain_or_excuse(results, listed_number(finding, "id"), damage));
        unexplained--;
    }
    g_autofree char *db = results_db_option(results_path(results));
    json_t *values = overview_values(campaigns, findings);
    json_object_update_new(values,
                           json_pack("{sO sI sI sI ss ss}", "findings", findings, "finding_count",
                                     total, "unexplained", unexplained, "unlisted",
                                     total - (json_int_t)json_array_size(findings), "db_option", db,
                                     "version", PACKAGE_STRING));
    return values;
}

bool report_write(Results *results, const char *path, uint64_t explained, GError **error)
{
    if (!page_file_is_free(path, error))
        return false;
    g_autoptr(GError) damage = NULL;
    g_autoptr(json_t) values = page_values(results, explained, &damage, error);
    if (!values)
        return false;
    g_autoptr(GString) page = template_fill(page_html, values);
    return page_file_write(path, page->str, error) &&
           (!damage || fail(error, "%s", damage->message));
}
