#include "results/report/text.h"

#include "results/explain/explain.h"
#include "results/report/report.h"
#include "results/store/listing.h"
#include "util/array.h"
#include "util/text.h"

enum { COLUMNS = 72, NAME_COLUMNS = 17, TITLE_COLUMNS = 10, EXPLAINED = 5, LISTED = 500 };

/* Breaks at spaces where it can. The further lines get `indent` spaces. */
G_GNUC_PRINTF(3, 4) static void say(GString *text, int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strchomp(g_strdup_vprintf(format, arguments));
    va_end(arguments);
    const char *rest = line;
    for (int used = 0; g_utf8_strlen(rest, -1) > COLUMNS - used; used = indent) {
        const char *limit = g_utf8_offset_to_pointer(rest, COLUMNS - used), *end = limit;
        const char *first_word = rest + MAX(strspn(rest, " "), (size_t)(indent - used));
        while (end > first_word && *end != ' ')
            end--;
        end = end > first_word ? end : limit;
        g_autofree char *part = g_strchomp(g_strndup(rest, (size_t)(end - rest)));
        g_string_append_printf(text, "%s\n%*s", part, indent, "");
        rest = end + strspn(end, " ");
    }
    g_string_append_printf(text, "%s\n", rest);
}

static const char *text_of(const json_t *row, const char *column)
{
    return json_string_value(json_object_get(row, column));
}

static bool agree_on(const json_t *a, const json_t *b, const char *column)
{
    return g_strcmp0(text_of(a, column), text_of(b, column)) == 0;
}

/* Whether it has a line of its own in a table. */
static bool is_shown(const json_t *campaign)
{
    return !text_of(campaign, "role") && !text_of(campaign, "look");
}

static bool share_a_table(const json_t *a, const json_t *b)
{
    return agree_on(a, b, "model") && agree_on(a, b, "version") && agree_on(a, b, "baseline") &&
           agree_on(a, b, "settings") && (!text_of(a, "version") || agree_on(a, b, "policy"));
}

/* NULL if there is none. */
static const json_t *baseline_of(const json_t *campaigns, size_t index)
{
    const json_t *own = json_array_get(campaigns, index);
    while (text_of(own, "baseline") && index--) {
        const json_t *other = json_array_get(campaigns, index);
        if (text_of(other, "role") && !text_of(other, "look") && agree_on(own, other, "workload") &&
            agree_on(own, other, "model"))
            return other;
    }
    return NULL;
}

static void append_verdict(GString *line, const json_t *campaign)
{
    const json_int_t failed = listed_number(campaign, "failed");
    g_autofree char *verdict = failed ? g_strdup_printf("FAIL %lld/", failed) : g_strdup("pass ");
    g_autofree char *cell = g_strdup_printf("%s%lld%s", verdict, listed_number(campaign, "states"),
                                            listed_number(campaign, "exhaustive") ? "*" : "");
    g_string_append_printf(line, " %-14s", cell);
}

static void say_row(GString *text, const json_t *campaign, const json_t *baseline)
{
    g_autoptr(GString) line = g_string_new(text_of(campaign, "workload"));
    if (text_of(campaign, "policy") && !text_of(campaign, "version"))
        g_string_append_printf(line, ", %s", text_of(campaign, "policy"));
    if (g_utf8_strlen(line->str, -1) > NAME_COLUMNS) {
        say(text, 2, "%s", line->str);
        g_string_truncate(line, 0);
    }
    g_string_append_printf(line, "%*s", NAME_COLUMNS - (int)g_utf8_strlen(line->str, -1), "");
    if (baseline)
        append_verdict(line, baseline);
    append_verdict(line, campaign);
    g_string_append_printf(line, " %6lld", listed_number(campaign, "syncs"));
    if (baseline)
        g_string_append_printf(line, " %6lld %3s %6s",
                               listed_number(baseline, "syncs") - listed_number(campaign, "syncs"),
                               text_of(campaign, "new") ?: "-", text_of(campaign, "mended") ?: "-");
    say(text, NAME_COLUMNS, "%s", line->str);
}

static void say_heading(GString *text, const json_t *campaign, const json_t *baseline)
{
    const json_t *builds[] = {baseline, campaign};
    g_string_append_c(text, '\n');
    for (size_t i = !baseline; i < G_N_ELEMENTS(builds) && text_of(builds[i], "version"); i++)
        say(text, TITLE_COLUMNS, "%-9s %s, PostgreSQL %s", i ? "Build" : "Baseline",
            text_of(builds[i], "policy"), text_of(builds[i], "version"));
    if (text_of(campaign, "settings"))
        say(text, TITLE_COLUMNS, "Settings  %s", text_of(campaign, "settings"));
    say(text, TITLE_COLUMNS, "Model     %s, seed %lld", text_of(campaign, "model"),
        listed_number(campaign, "seed"));
    g_string_append_c(text, '\n');
    if (baseline)
        say(text, 0, "%-*s %-14s %-14s  syncs  saved new mended", NAME_COLUMNS, "scenario",
            "baseline", "build");
    else
        say(text, 0, "%-*s %-14s  syncs", NAME_COLUMNS, "workload", "verdict");
}

static void say_tables(GString *text, const json_t *campaigns)
{
    const size_t count = json_array_size(campaigns);
    g_autofree bool *is_done = g_new0(bool, count + 1);
    for (size_t first = 0; first < count; first++) {
        const json_t *leader = json_array_get(campaigns, first);
        if (is_done[first] || !is_shown(leader))
            continue;
        say_heading(text, leader, baseline_of(campaigns, first));
        for (size_t i = first; i < count; i++) {
            const json_t *campaign = json_array_get(campaigns, i);
            if (!is_shown(campaign) || !share_a_table(leader, campaign))
                continue;
            say_row(text, campaign, baseline_of(campaigns, i));
            is_done[i] = true;
        }
    }
}

static void say_coverage(GString *text, const json_t *campaigns)
{
    uint64_t states = 0, second_looks = 0;
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        const json_t *campaign = json_array_get(campaigns, i);
        states += (uint64_t)listed_number(campaign, "states");
        second_looks += text_of(campaign, "look") != NULL;
    }
    g_string_append_c(text, '\n');
    say(text, 0,
        "Numbers are failing/checked crash states: %" G_GUINT64_FORMAT
        " were checked, in %zu campaign%s. "
        "Only one with a * tried every state that the model allows. The others are samples, so a "
        "pass there is no proof.",
        states, json_array_size(campaigns), plural(json_array_size(campaigns)));
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        const char *gaps = text_of(json_array_get(campaigns, i), "gaps");
        if (gaps && g_hash_table_add(said, (void *)gaps))
            say(text, 2, "Not covered: %s", gaps);
    }
    if (second_looks)
        say(text, 0,
            "%" G_GUINT64_FORMAT " of them looked again in one build for a finding of the other.",
            second_looks);
}

static void say_finding(GString *text, const json_t *finding)
{
    say(text, 2, "%lld. %s%s%s, under %s: %s; %s", listed_number(finding, "id"),
        text_of(finding, "workload"), text_of(finding, "policy") ? ", " : "",
        text_of(finding, "policy") ?: "", text_of(finding, "model"), text_of(finding, "symptom"),
        text_of(finding, "summary"));
}

static bool say_explanation(GString *text, Results *results, int64_t id, GError **error)
{
    g_autoptr(Reconstruction) rebuilt = reconstruction_load(results, id, error);
    if (!rebuilt)
        return false;
    g_autoptr(GArray) paragraphs = explain(rebuilt, results_path(results), false);
    g_string_append_c(text, '\n');
    ARRAY_EACH (const Paragraph, paragraph, paragraphs)
        for (guint i = 0; i < paragraph->lines->len; i++) {
            g_autoptr(GString) line = g_string_new(paragraph->lines->pdata[i]);
            g_string_replace(line, "\t", " ", 0);
            say(text, TITLE_COLUMNS + 4, "%-9s %s", i ? "" : paragraph->title, line->str);
        }
    g_string_append_c(text, '\n');
    return true;
}

typedef enum { NOVELTY_NEW, NOVELTY_UNKNOWN, NOVELTY_SHARED, NOVELTY_OF_BASELINE } Novelty;

static Novelty novelty_of(const json_t *finding)
{
    if (listed_number(finding, "is_baseline"))
        return NOVELTY_OF_BASELINE;
    if (json_is_null(json_object_get(finding, "is_new")))
        return NOVELTY_UNKNOWN;
    return listed_number(finding, "is_new") ? NOVELTY_NEW : NOVELTY_SHARED;
}

static bool say_findings(GString *text, Results *results, const json_t *findings,
                         uint64_t explained, GError **error)
{
    static const char *const headings[] = {[NOVELTY_NEW] = "New findings",
                                           [NOVELTY_UNKNOWN] = "Findings",
                                           [NOVELTY_SHARED] = "Findings that the baseline has too"};
    for (Novelty novelty = 0; novelty < G_N_ELEMENTS(headings); novelty++)
        for (size_t i = 0, said = 0; i < json_array_size(findings); i++) {
            const json_t *finding = json_array_get(findings, i);
            if (novelty_of(finding) != novelty)
                continue;
            if (!said++)
                g_string_append_printf(text, "\n%s\n\n", headings[novelty]);
            say_finding(text, finding);
            if (novelty == NOVELTY_SHARED || !explained)
                continue;
            explained--;
            if (!say_explanation(text, results, listed_number(finding, "id"), error))
                return false;
        }
    const json_int_t unlisted =
        listed_number(json_array_get(findings, 0), "total") - (json_int_t)json_array_size(findings);
    if (unlisted)
        say(text, 0, "%lld more findings are not listed.", unlisted);
    return true;
}

static void say_conclusion(GString *text, const json_t *campaigns)
{
    uint64_t added = 0, mended = 0;
    bool compares = false;
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        const json_t *campaign = json_array_get(campaigns, i);
        compares |= text_of(campaign, "new") != NULL;
        added += g_ascii_strtoull(text_of(campaign, "new") ?: "", NULL, 10);
        mended += g_ascii_strtoull(text_of(campaign, "mended") ?: "", NULL, 10);
    }
    if (compares)
        say(text, 0,
            "Against the baseline: %" G_GUINT64_FORMAT " new finding%s, %" G_GUINT64_FORMAT
            " mended.",
            added, plural(added), mended);
}

char *report_text(Results *results, uint64_t explained, GError **error)
{
    g_autoptr(json_t) findings =
        results_list_findings(results, MAX(explained, (uint64_t)LISTED), error);
    g_autoptr(json_t) campaigns = findings ? results_list_campaigns(results, error) : NULL;
    if (!campaigns)
        return NULL;
    g_autoptr(GString) text = g_string_new("Simulated power cuts, by " PACKAGE_STRING "\n");
    say_conclusion(text, campaigns);
    say_tables(text, campaigns);
    say_coverage(text, campaigns);
    return say_findings(text, results, findings,
                        explained == REPORT_AUTOMATIC ? EXPLAINED : explained, error)
               ? g_strdup(text->str)
               : NULL;
}
