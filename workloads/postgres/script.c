#include "workloads/postgres/script.h"

#include <string.h>

#include "util/array.h"

#define COMMENT "--[^\\r\\n]*+|(/\\*(?:[^*/]++|\\*(?!/)|/(?!\\*)|(?1))*+\\*/)"

/* What comes before a statement, then the statement: up to a semicolon that is not in a comment, a
 * string, a quoted name or a body between dollar signs. */
static const char statement_pattern[] =
    "\\G(?:[\\s;]|\\xef\\xbb\\xbf|" COMMENT ")*+"
    "(?<sql>(?:--[^\\r\\n]*+|(?1)|[Ee]'(?:[^'\\\\]++|\\\\.|'')*+'|'[^']*+'|\"[^\"]*+\"|"
    "(?<tag>\\$(?:[A-Za-z_]\\w*+)?\\$).*?\\k<tag>|\\w[\\w$]*+|[^;])++)";

static void statement_clear(void *statement)
{
    g_free(((Statement *)statement)->sql);
}

static bool split_statements(Script *script, const char *text, GError **error)
{
    g_autoptr(GRegex) regex = g_regex_new(statement_pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) failure = NULL;
    unsigned line = 1;
    int counted = 0, start;
    for (g_regex_match_full(regex, text, -1, 0, 0, &match, &failure); g_match_info_matches(match);
         g_match_info_next(match, &failure)) {
        for (g_match_info_fetch_named_pos(match, "sql", &start, NULL); counted < start; counted++)
            line += text[counted] == '\n';
        char *sql = g_match_info_fetch_named(match, "sql");
        script->setup_count += script->setup_count == script->statements->len &&
                               g_ascii_strncasecmp(sql, "create", strlen("create")) == 0;
        ARRAY_PUSH(script->statements, Statement, sql, line);
    }
    if (failure)
        return fail(error, "%s: the statement after line %u is too long", script->path, line);
    return script->statements->len > script->setup_count ||
           fail(error, "%s has no statement to record", script->path);
}

Script *script_load(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    const char *end;
    if (!g_utf8_validate_len(text, size, &end)) {
        error_set(error, 0, "%s is not UTF-8 text at byte %td: save it as UTF-8", path, end - text);
        return NULL;
    }
    g_autoptr(Script) script =
        g_memdup2(&(Script){g_strdup(path), ARRAY_NEW(Statement), 0}, sizeof(Script));
    g_array_set_clear_func(script->statements, statement_clear);
    return split_statements(script, text, error) ? g_steal_pointer(&script) : NULL;
}

void script_free(Script *script)
{
    g_array_unref(script->statements);
    g_free(script->path);
    g_free(script);
}

bool script_blame(const Script *script, guint index, GError **error)
{
    g_prefix_error(error, "%s:%u: ", script->path,
                   g_array_index(script->statements, Statement, index).line);
    return false;
}
