/* Errors travel up as GError and are printed once, by main. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void error_set(GError **error, int cause, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Each sets the error and is false, so that a caller can `return fail(...)`. */
#define fail(error, ...) (error_set(error, 0, __VA_ARGS__), false)
#define fail_errno(error, ...) (error_set(error, errno, __VA_ARGS__), false)

/* One line on standard error, safe for a terminal. */
void note(const char *format, ...) G_GNUC_PRINTF(1, 2);
