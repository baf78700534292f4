#include "results/report/template.h"

#include <stdbool.h>
#include <string.h>

#include "util/text.h"

#define OPEN "{{"
#define CLOSE "}}"

typedef struct Scope {
    const json_t *value;
    const struct Scope *outer;
} Scope;

static const json_t *look_up(const Scope *scope, const char *name)
{
    if (strcmp(name, ".") == 0)
        return scope->value;
    const json_t *value = NULL;
    for (; scope && !value; scope = scope->outer)
        value = json_object_get(scope->value, name);
    return value;
}

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_integer_value(value) || json_string_length(value) ||
           json_array_size(value) || json_object_size(value);
}

static void append_value(GString *page, const json_t *value)
{
    if (json_is_integer(value)) {
        g_string_append_printf(page, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_string(value)) {
        g_autofree char *escaped = g_markup_escape_text(json_string_value(value), -1);
        g_string_append(page, escaped);
    }
}

static void fill(GString *page, const char *text, const char *end, const Scope *scope);

/* Returns what follows the section. */
static const char *fill_section(GString *page, const char *tag, const char *body,
                                const Scope *scope)
{
    const json_t *value = look_up(scope, tag + 1);
    g_autofree char *closing = g_strconcat(OPEN "/", tag + 1, CLOSE, NULL);
    const char *end = strstr(body, closing);
    g_assert(end);
    if (*tag == '#' && json_is_array(value))
        for (size_t i = 0; i < json_array_size(value); i++)
            fill(page, body, end, &(Scope){json_array_get(value, i), scope});
    else if (is_set(value) == (*tag == '#'))
        fill(page, body, end, &(Scope){value, scope});
    return end + strlen(closing);
}

static void fill(GString *page, const char *text, const char *end, const Scope *scope)
{
    for (const char *open; (open = g_strstr_len(text, end - text, OPEN));) {
        g_string_append_len(page, text, open - text);
        const char *inside = open + strlen(OPEN), *close = strstr(inside, CLOSE);
        g_assert(close);
        g_autofree char *tag = g_strndup(inside, (size_t)(close - inside));
        text = close + strlen(CLOSE);
        if (*tag == '#' || *tag == '^')
            text = fill_section(page, tag, text, scope);
        else if (*tag == '+')
            g_string_append(page, plural((uint64_t)json_integer_value(look_up(scope, tag + 1))));
        else
            append_value(page, look_up(scope, tag));
    }
    g_string_append_len(page, text, end - text);
}

GString *template_fill(const char *template, const json_t *values)
{
    GString *page = g_string_new(NULL);
    fill(page, template, template + strlen(template), &(Scope){values, NULL});
    return page;
}
