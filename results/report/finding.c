#include "results/report/finding.h"

#include "results/explain/explain.h"
#include "results/report/timeline.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/text.h"

enum { MAX_LINES = 100, MAX_LINE_LENGTH = 500 };

static json_t *paragraph_values(const GArray *paragraphs)
{
    json_t *values = json_array();
    ARRAY_EACH (const Paragraph, paragraph, paragraphs) {
        json_t *lines = json_array();
        for (guint i = 0; i < paragraph->lines->len; i++)
            json_array_append_new(lines, json_string(paragraph->lines->pdata[i]));
        json_array_append_new(values,
                              json_pack("{ss so}", "title", paragraph->title, "lines", lines));
    }
    return values;
}

static bool is_said(const GArray *paragraphs, const char *line)
{
    ARRAY_EACH (const Paragraph, paragraph, paragraphs)
        if (g_ptr_array_find_with_equal_func(paragraph->lines, line, g_str_equal, NULL))
            return true;
    return false;
}

static json_t *line_values(const char *line)
{
    const size_t length = strnlen(line, MAX_LINE_LENGTH);
    g_autofree char *text = text_escape(line, (gssize)length, ESCAPE_KEEP_LINES);
    return json_pack("{ss sb}", "text", text, "is_clipped", line[length] != '\0');
}

/* Null if the paragraphs have every line. Of a very long list, the start and the end. */
static json_t *appendix_values(const GArray *paragraphs, char *const *lines, guint count)
{
    guint said = 0;
    while (said < count && is_said(paragraphs, lines[said]))
        said++;
    if (said == count)
        return json_null();
    json_t *values = json_array();
    for (guint i = 0; i < count; i++) {
        if (count > MAX_LINES && i == MAX_LINES / 2) {
            json_array_append_new(values, json_pack("{si}", "skipped", (int)(count - MAX_LINES)));
            i += count - MAX_LINES;
        }
        json_array_append_new(values, line_values(lines[i]));
    }
    return json_pack("{si so}", "count", (int)count, "lines", values);
}

json_t *finding_values(Results *results, int64_t id, GError **error)
{
    g_autoptr(Reconstruction) rebuilt = reconstruction_load(results, id, error);
    if (!rebuilt)
        return NULL;
    g_autoptr(GArray) paragraphs = explain(rebuilt, results_path(results), false);
    g_autoptr(GPtrArray) differences =
        tree_describe_diff(&rebuilt->state->intact, &rebuilt->state->tree);
    g_auto(GStrv) output = g_strsplit(g_strstrip(rebuilt->outcome->output), "\n", -1);
    return json_pack("{so so so so}", "timeline", timeline_values(rebuilt), "paragraphs",
                     paragraph_values(paragraphs), "differences",
                     appendix_values(paragraphs, (char **)differences->pdata, differences->len),
                     "output", appendix_values(paragraphs, output, g_strv_length(output)));
}
