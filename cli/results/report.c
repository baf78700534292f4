#include "results/report/report.h"
#include "cli/cli.h"

static bool parse_findings(const char *text, uint64_t *count, GError **error)
{
    const bool wants_all = text && g_ascii_strcasecmp(text, "all") == 0;
    *count = wants_all ? INT64_MAX : REPORT_AUTOMATIC;
    return wants_all || cli_count("--findings", text, 1, INT64_MAX, count, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_autofree char *output = NULL;
    g_autofree char *findings = NULL;
    ADD_OPTIONS(invocation, TEXT_OPTION("output", 'o', &output, "FILE", "The page to write"),
                TEXT_OPTION("findings", 0, &findings, "N|all",
                            "How many findings to explain (40, or fewer of very long traces)"));
    cli_add_db(invocation);
    uint64_t explained;
    if (!cli_parse(invocation, error) || !parse_findings(findings, &explained, error))
        return STATUS_ERROR;
    if (!output || !*output)
        return status_of(fail(error, "give -o FILE, the page to write"));
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_EXISTING, error);
    return status_of(results && report_write(results, output, explained, error));
}

const Command report_command = {
    .name = "report",
    .usage = "-o FILE",
    .summary = "Write the results as one self-contained HTML page",
    .details = "The page needs no network and no JavaScript, so it can be attached to a mail.\n"
               "FILE is replaced only if it is an earlier report, or empty.\n\n"
               "Example:\n"
               "  powercut report -o report.html\n",
    .run = run,
};
