#include "workloads/postgres/script.h"

#include <string.h>

#define DIRECTIVE "--[ \\t]*powercut:?[ \\t]+"

/* A comment, a string, a quoted name, a body between dollar signs, a variable, a word, a command,
 * or else one character. */
static const char token_pattern[] =
    "\\G(?:--[^\\r\\n]*+|(/\\*(?:[^*/]++|\\*(?!/)|/(?!\\*)|(?1))*+\\*/)|"
    "[Ee]'(?:[^'\\\\]++|\\\\.|'')*+'|'[^']*+'|\"[^\"]*+\"|"
    "(?<tag>\\$(?:[A-Za-z_\\x80-\\xff][\\w\\x80-\\xff]*+)?\\$).*?\\k<tag>|"
    "::|:(?<quote>['\"]?)\\w++\\k<quote>|[\\w\\x80-\\xff][\\w$\\x80-\\xff]*+|\\\\;|"
    "\\\\(?:'(?:[^'\\\\\\r\\n]|\\\\.)*+'|[^\\\\\\r\\n])*+(?:\\\\\\\\)?|\\s++|.)";

static GRegex *token_regex(void)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex,
                          g_regex_new(token_pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL));
    return regex;
}

/* One that is too long for the pattern takes all the rest. */
static char *take_token(const char **at, const char *end)
{
    g_autoptr(GMatchInfo) match = NULL;
    char *token = g_regex_match_full(token_regex(), *at, end - *at, 0, 0, &match, NULL)
                      ? g_match_info_fetch(match, 0)
                      : g_strndup(*at, (size_t)(end - *at));
    *at += strlen(token);
    return token;
}

Script *script_new(const char *path, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    Script *script = g_new(Script, 1);
    *script = (Script){
        .path = g_strdup(path),
        .environment = g_get_environ(),
        .text = g_strdup(text +
                         (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0))};
    g_autoptr(GRegex) marker =
        g_regex_new("^" DIRECTIVE "start\\s*$", G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    if (g_regex_match(marker, script->text, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &start);
    script->start = (size_t)start;
    return script;
}

Script *script_load(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    const char *end;
    if (g_utf8_validate_len(text, size, &end))
        return script_new(path, text);
    error_set(error, 0, "%s is not UTF-8 text at byte %td: save it as UTF-8", path, end - text);
    return NULL;
}

void script_free(Script *script)
{
    g_strfreev(script->environment);
    g_free(script->text);
    g_free(script->path);
    g_free(script);
}

void script_start_after_creates(Script *script)
{
    if (script->start)
        return;
    g_auto(ScriptReader) reader = script_reader_new(script, 0, strlen(script->text));
    for (;;) {
        g_autofree char *sql = NULL;
        if (script_read(&reader, &sql) != PIECE_SQL ||
            !g_regex_match_simple("^create\\s+(?!temp)", sql, G_REGEX_CASELESS, 0))
            return;
        script->start = (size_t)(reader.at - script->text);
    }
}

ScriptReader script_reader_new(const Script *script, size_t from, size_t to)
{
    return (ScriptReader){.at = script->text + from,
                          .end = script->text + to,
                          .line = 1,
                          .counted = script->text,
                          .variables =
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                          .unsent = g_string_new(NULL)};
}

void script_reader_clear(ScriptReader *reader)
{
    g_hash_table_unref(reader->variables);
    g_string_free(reader->unsent, true);
}

static void append_replaced(const ScriptReader *reader, GString *text, const char *token)
{
    const char quote[] = {*token == ':' && (token[1] == '\'' || token[1] == '"') ? token[1] : '\0',
                          '\0'};
    g_autofree char *name =
        *token == ':' ? g_strndup(token + 1 + strlen(quote), strlen(token) - 1 - 2 * strlen(quote))
                      : NULL;
    const char *value = name ? g_hash_table_lookup(reader->variables, name) : NULL;
    if (!value) {
        g_string_append(text, token);
        return;
    }
    g_autoptr(GString) doubled = g_string_new(value);
    if (*quote)
        g_string_replace(doubled, quote, (char[]){*quote, *quote, '\0'}, 0);
    g_string_append_printf(text, "%s%s%s", quote, doubled->str, quote);
}

static char *command_of(const ScriptReader *reader, const char *token)
{
    GString *command = g_string_new(NULL);
    const char *end = token + strlen(token) - (g_str_has_suffix(token + 1, "\\\\") ? 2 : 0);
    for (const char *at = token + 1; at < end;) {
        g_autofree char *part = take_token(&at, end);
        append_replaced(reader, command, part);
    }
    return g_strstrip(g_string_free(command, false));
}

/* Where a semicolon ends no statement. psql, too, takes the words BEGIN, CASE and END in a CREATE
 * FUNCTION for the brackets of its body. */
typedef struct {
    unsigned parentheses, blocks;
} Nesting;

static void nest(Nesting *nesting, const char *statement, const char *token)
{
    nesting->parentheses += *token == '(';
    nesting->parentheses -= *token == ')' && nesting->parentheses;
    if (nesting->parentheses)
        return;
    if (nesting->blocks)
        nesting->blocks +=
            (g_ascii_strcasecmp(token, "case") == 0) - (g_ascii_strcasecmp(token, "end") == 0);
    else if (g_ascii_strcasecmp(token, "begin") == 0)
        nesting->blocks =
            g_regex_match_simple("^create\\s+(or\\s+replace\\s+)?(function|procedure)", statement,
                                 G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

char *script_take_unsent(ScriptReader *reader)
{
    char *sql = g_strdup(reader->unsent->str);
    g_string_truncate(reader->unsent, 0);
    return sql;
}

static char *directive_of(const char *comment)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^" DIRECTIVE "(?=always\\b|[a-z-]+\\s*$)", comment, G_REGEX_RAW, 0);
    return parts[0] && parts[1] ? g_strstrip(g_strdup(parts[1])) : NULL;
}

PieceKind script_read(ScriptReader *reader, char **text)
{
    Nesting nesting = {0};
    while (reader->at < reader->end) {
        const bool is_between = !reader->unsent->len;
        for (; is_between && reader->counted < reader->at; reader->counted++)
            reader->line += *reader->counted == '\n';
        g_autofree char *token = take_token(&reader->at, reader->end);
        const bool is_comment = g_str_has_prefix(token, "--") || (g_str_has_prefix(token, "/*"));
        const bool is_end =
            strcmp(token, "\\;") == 0 || (*token == ';' && !nesting.parentheses && !nesting.blocks);
        *text = is_between && is_comment ? directive_of(token) : NULL;
        if (*text)
            return PIECE_DIRECTIVE;
        if (is_between && (is_comment || is_end || g_ascii_isspace(*token)))
            continue;
        if (is_end)
            break;
        if (*token == '\\') {
            *text = command_of(reader, token);
            return PIECE_COMMAND;
        }
        nest(&nesting, reader->unsent->str, token);
        append_replaced(reader, reader->unsent, token);
    }
    *text = script_take_unsent(reader);
    return **text ? PIECE_SQL : PIECE_END;
}

static const char *next_line(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return newline ? newline + 1 : end;
}

char *script_take_copy_data(void *context)
{
    ScriptReader *reader = context;
    const char *first = next_line(reader->at, reader->end), *line = first;
    while (line < reader->end && !(g_str_has_prefix(line, "\\.") && strchr("\r\n", line[2])))
        line = next_line(line, reader->end);
    reader->at = next_line(line, reader->end);
    return g_strndup(first, (size_t)(line - first));
}
