#include "results/report/report.h"

#include <fcntl.h>
#include <stdio.h>

#include "cli/cli.h"
#include "results/report/text.h"

static bool parse_findings(const char *text, uint64_t *count, GError **error)
{
    const bool wants_all = text && g_ascii_strcasecmp(text, "all") == 0;
    *count = wants_all ? INT64_MAX : REPORT_AUTOMATIC;
    return wants_all || cli_count("--findings", text, 1, INT64_MAX, count, error);
}

/* A file may be the draft of a mail by now, so none is replaced. */
static bool write_text(Results *results, const char *path, uint64_t explained, GError **error)
{
    g_autofree char *text = report_text(results, explained, error);
    if (!text)
        return false;
    if (!path)
        return fputs(text, stdout) >= 0;
    g_auto(Fd) file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return (file >= 0 && file_write_at(file, text, strlen(text), 0)) ||
           fail_errno(error, "cannot write %s", path);
}

static Status run(Invocation *invocation, GError **error)
{
    g_autofree char *output = NULL;
    g_autofree char *findings = NULL, *format = NULL;
    ADD_OPTIONS(invocation, TEXT_OPTION("output", 'o', &output, "FILE", "The file to write"),
                TEXT_OPTION("format", 0, &format, "FORMAT", "html, text or db (html)"),
                TEXT_OPTION("findings", 0, &findings, "N|all",
                            "How many findings to explain (40, or fewer of very long traces)"));
    cli_add_db(invocation);
    uint64_t explained;
    if (!cli_parse(invocation, error) || !parse_findings(findings, &explained, error))
        return STATUS_ERROR;
    const bool is_text = format && g_ascii_strcasecmp(format, "text") == 0;
    const bool is_db = format && g_ascii_strcasecmp(format, "db") == 0;
    if (format && !is_text && !is_db && g_ascii_strcasecmp(format, "html") != 0)
        return status_of(fail(error, "--format: '%s' is not html, text or db", format));
    if (!is_text && (!output || !*output))
        return status_of(fail(error, "give -o FILE, the %s to write", is_db ? "file" : "page"));
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_EXISTING, error);
    if (!results)
        return STATUS_ERROR;
    if (is_text)
        return status_of(write_text(results, output, explained, error));
    return status_of(is_db ? results_extract_findings(results, output, error)
                           : report_write(results, output, explained, error));
}

const Command report_command = {
    .name = "report",
    .usage = "-o FILE",
    .summary = "Write the results as an HTML page, or for a mail",
    .details =
        "The page needs no network and no JavaScript, so it can be attached to a mail.\n"
        "FILE is replaced only if it is an earlier report, or empty.\n"
        "text is 72 columns, on standard output or in a new FILE. db is a new results file,\n"
        "cut down to the findings that no baseline has.\n\n"
        "Example:\n"
        "  powercut report -o report.html\n",
    .run = run,
};
