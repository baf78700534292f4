/* Showing other people's bytes as text. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    ESCAPE_ONE_LINE,   /* every control character */
    ESCAPE_KEEP_LINES, /* all of them but newline and tab */
    ESCAPE_NOT_UTF8,   /* none: only bytes that are not UTF-8 */
} Escape;

/* Valid UTF-8, with \n, \t and \xNN for the rest. A negative length means NUL-terminated. */
char *text_escape(const char *bytes, gssize length, Escape escape);

/* The word as it would be typed in a shell: quoted only if it has to be. */
char *text_shell_word(const char *word);
char *text_shell_command(char *const *words);

/* Replaces runs of digits and of hex with '#', so that numbered files look alike. */
char *text_fold_numbers(const char *path);

/* The choice that takes the fewest edits to reach, whatever their case. NULL if there is none. */
const char *text_nearest(const char *word, const char *const *choices);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
