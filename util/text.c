#include "util/text.h"

#include <stdbool.h>
#include <string.h>

static bool is_shown_as_is(gunichar character, Escape escape)
{
    if (character == 0 || !g_unichar_validate(character))
        return false;
    if (escape == ESCAPE_NOT_UTF8 || !g_unichar_iscntrl(character))
        return true;
    return escape == ESCAPE_KEEP_LINES && (character == '\n' || character == '\t');
}

char *text_escape(const char *bytes, gssize length, Escape escape)
{
    const char *end = bytes + (length < 0 ? strlen(bytes) : (size_t)length);
    GString *text = g_string_sized_new((size_t)(end - bytes));
    while (bytes < end) {
        if (g_ascii_isprint(*bytes)) {
            g_string_append_c(text, *bytes++);
        } else if (is_shown_as_is(g_utf8_get_char_validated(bytes, end - bytes), escape)) {
            const char *next = g_utf8_next_char(bytes);
            g_string_append_len(text, bytes, next - bytes);
            bytes = next;
        } else if (*bytes == '\n' || *bytes == '\t') {
            g_string_append(text, *bytes++ == '\n' ? "\\n" : "\\t");
        } else {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*bytes++);
        }
    }
    return g_string_free(text, false);
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,/:@%";
    return *word && !word[strspn(word, plain)] ? g_strdup(word) : g_shell_quote(word);
}

char *text_shell_command(char *const *words)
{
    GString *command = g_string_new(NULL);
    for (char *const *word = words; *word; word++) {
        g_autofree char *typed = text_shell_word(*word);
        g_string_append_printf(command, "%s%s", word == words ? "" : " ", typed);
    }
    return g_string_free(command, false);
}

/* "face" and "db" are words; "3f", "deadbeef" and the "ab" of objects/ab/ are numbers. */
static bool is_hex_number(const char *word, size_t length)
{
    if (strspn(word, G_CSET_DIGITS "abcdefABCDEF") < length)
        return false;
    return length >= 8 || strcspn(word, G_CSET_DIGITS) < length ||
           (length == 2 && word[length] == '/');
}

char *text_fold_numbers(const char *path)
{
    GString *folded = g_string_sized_new(strlen(path));
    while (*path) {
        size_t length = 0;
        while (g_ascii_isalnum(path[length]))
            length++;
        if (length == 0)
            g_string_append_c(folded, path[length++]);
        else if (is_hex_number(path, length))
            g_string_append_c(folded, '#');
        else
            for (size_t i = 0; i < length; i++) {
                if (!g_ascii_isdigit(path[i]))
                    g_string_append_c(folded, path[i]);
                else if (i == 0 || !g_ascii_isdigit(path[i - 1]))
                    g_string_append_c(folded, '#');
            }
        path += length;
    }
    return g_string_free(folded, false);
}

/* Levenshtein's, one row at a time. */
static size_t edit_distance(const char *from, const char *to)
{
    const size_t length = strlen(to);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t replaced =
                diagonal + (g_ascii_tolower(*from) != g_ascii_tolower(to[i - 1]));
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const char *const *choices)
{
    const char *nearest = *choices;
    for (; *choices; choices++)
        if (edit_distance(word, *choices) < edit_distance(word, nearest))
            nearest = *choices;
    return nearest;
}
