#include "cli/cli.h"

#include <string.h>

#include "results/store/results.h"
#include "util/quantity.h"

void cli_add_db(Invocation *invocation)
{
    ADD_OPTIONS(invocation, TEXT_OPTION("db", 0, &invocation->db, "FILE",
                                        "The results file (" RESULTS_DEFAULT_PATH ")"));
}

void cli_add_format(Invocation *invocation)
{
    ADD_OPTIONS(invocation,
                TEXT_OPTION("format", 0, &invocation->format_name, "FORMAT", "table, csv or json"));
}

static bool parse_format(Invocation *invocation, GError **error)
{
    static const char *const names[] = {
        [FORMAT_TABLE] = "table", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"};
    for (invocation->format = 0; invocation->format < G_N_ELEMENTS(names); invocation->format++)
        if (g_ascii_strcasecmp(invocation->format_name ?: "table", names[invocation->format]) == 0)
            return true;
    return fail(error, "--format: '%s' is not table, csv or json", invocation->format_name);
}

/* People type -j4, as for make, which GLib does not take. */
static void spell_out_jobs(char **words)
{
    for (char **word = words; *word; word++)
        if (g_regex_match_simple("^-j[0-9]+$", *word, G_REGEX_RAW, 0)) {
            g_autofree char *typed = *word;
            *word = g_strconcat("--jobs=", typed + strlen("-j"), NULL);
        }
}

bool cli_parse(Invocation *invocation, GError **error)
{
    spell_out_jobs(invocation->arguments);
    const Command *command = invocation->command;
    if (!g_option_context_parse_strv(invocation->context, &invocation->arguments, error)) {
        g_prefix_error(error, "usage: powercut %s %s (see --help): ", command->name,
                       command->usage);
        return false;
    }
    /* GLib leaves the command's own name, and sometimes the "--" before an odd argument. */
    char **kept = invocation->arguments;
    for (char **word = invocation->arguments; *word; word++)
        if (word == invocation->arguments || strcmp(*word, "--") == 0)
            g_free(*word);
        else
            *kept++ = *word;
    *kept = NULL;
    const ptrdiff_t count = kept - invocation->arguments;
    if (count < command->min_arguments || count > command->max_arguments ||
        (command->takes_workload && !(invocation->workload && *invocation->workload)))
        return fail(error, "usage: powercut %s %s (see --help)", command->name, command->usage);
    if (!invocation->db)
        invocation->db = g_strdup(RESULTS_DEFAULT_PATH);
    return parse_format(invocation, error);
}

bool cli_option(bool ok, const char *name, GError **error)
{
    if (!ok)
        g_prefix_error(error, "%s: ", name);
    return ok;
}

bool cli_count(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value,
               GError **error)
{
    return !text || cli_option(parse_count(text, min, max, value, error), name, error);
}

bool cli_size(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value,
              GError **error)
{
    return !text || cli_option(parse_size(text, min, max, value, error), name, error);
}

bool cli_duration(const char *name, const char *text, GTimeSpan *value, GError **error)
{
    return !text || cli_option(parse_duration(text, value, error), name, error);
}

char **cli_list(const char *name, const char *text, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) words = g_strsplit_set(lower, ", ", -1);
    char **list = g_new0(char *, g_strv_length(words) + 1), **end = list;
    for (char **word = words; *word; word++)
        if (**word && !g_strv_contains((const char *const *)list, *word))
            *end++ = g_strdup(*word);
    if (*list)
        return list;
    g_free(list);
    error_set(error, 0, "%s: the list is empty", name);
    return NULL;
}
