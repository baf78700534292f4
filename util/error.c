#include "util/error.h"

#include <stdio.h>

#include "util/text.h"

void error_set(GError **error, int cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, g_quark_from_static_string("powercut"), cause, "%s%s%s", message,
                cause ? ": " : "", cause ? g_strerror(cause) : "");
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_escape(message, -1, ESCAPE_KEEP_LINES);
    fprintf(stderr, "powercut: %s\n", shown);
}
