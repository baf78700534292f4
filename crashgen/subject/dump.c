#include "crashgen/subject/dump.h"

#include <stdbool.h>
#include <string.h>

#include "util/hash.h"
#include "util/text.h"

enum { LONGEST_DUMP_LINE = 160, LONGEST_LOG_LINE = 400, ROOM_FOR_DIGEST = 100, SHOWN_LINES = 5 };

static void append_digest(GString *text, const char *bytes, size_t length)
{
    char digest[HASH_TEXT_SIZE];
    g_string_append_printf(text, "[%zu bytes, digest %s]", length,
                           hash_format(hash_bytes(bytes, length), digest));
}

static void append_line(GString *text, const char *line, size_t length)
{
    g_autofree char *shown =
        text_escape(line, (gssize)MIN(length, (size_t)LONGEST_DUMP_LINE), ESCAPE_KEEP_LINES);
    g_string_append(text, shown);
    /* A line that has \x of its own could pass for one with a byte escaped. */
    if (length > LONGEST_DUMP_LINE || memmem(line, length, "\\x", 2))
        append_digest(g_string_append_c(text, ' '), line, length);
}

char *dump_abridge(const GString *dump)
{
    GString *text = g_string_new(NULL);
    for (const char *line = dump->str, *end = line + dump->len; line < end;) {
        const char *newline = memchr(line, '\n', end - line);
        const size_t before = text->len;
        append_line(text, line, (newline ?: end) - line);
        if (text->len > MAX_ABRIDGED - ROOM_FOR_DIGEST) {
            append_digest(g_string_append(g_string_truncate(text, before), "the rest: "), line,
                          end - line);
            break;
        }
        if (!newline)
            break;
        g_string_append_c(text, '\n');
        line = newline + 1;
    }
    return g_string_free(text, false);
}

/* Those of `dump` that `other` has less often. Returns how many there are. */
static guint append_surplus(GString *text, char mark, const char *dump, const char *other)
{
    g_auto(GStrv) lines = g_strsplit(dump, "\n", -1);
    g_auto(GStrv) other_lines = g_strsplit(other, "\n", -1);
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = other_lines; *line; line++)
        g_hash_table_insert(
            unmatched, *line,
            GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(unmatched, *line)) + 1));
    guint count = 0;
    for (char **line = lines; *line && (**line || line[1]); line++) {
        const int left = GPOINTER_TO_INT(g_hash_table_lookup(unmatched, *line));
        if (left)
            g_hash_table_insert(unmatched, *line, GINT_TO_POINTER(left - 1));
        else if (count++ < SHOWN_LINES)
            g_string_append_printf(text, "%c %s\n", mark, *line);
    }
    if (count > SHOWN_LINES)
        g_string_append_printf(text, "%c (and %u more)\n", mark, count - SHOWN_LINES);
    return count;
}

void dump_append_diff(GString *text, const char *expected, const char *found)
{
    const guint missing = append_surplus(text, '-', expected, found);
    if (!append_surplus(text, '+', found, expected) && !missing)
        g_string_append(text, "(only the order of the lines differs, or a newline)\n");
}

char *log_tail(const char *log, size_t length, guint lines, size_t bytes)
{
    GString *text = g_string_new(NULL);
    for (const char *end = log + length; end > log && lines;) {
        const char *newline = memrchr(log, '\n', end - log);
        const char *line = newline ? newline + 1 : log;
        g_autofree char *shown =
            text_escape(line, MIN(end - line, (gssize)LONGEST_LOG_LINE), ESCAPE_KEEP_LINES);
        if (text->len + strlen(shown) >= bytes)
            break;
        if (*shown) {
            g_string_prepend(g_string_prepend_c(text, '\n'), shown);
            lines--;
        }
        end = newline ?: log;
    }
    return g_string_free(text, false);
}
