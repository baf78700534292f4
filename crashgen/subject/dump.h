/* What a subject prints, made fit to be kept and shown. */
#pragma once

#include <glib.h>

enum { MAX_ABRIDGED = 16 << 10 };

/* Text with no control character but newline and tab, of at most MAX_ABRIDGED bytes. A digest
 * stands for all that is left out, so two dumps are equal if and only if these are. */
char *dump_abridge(const GString *dump);

/* A few of the lines that only one of two abridged dumps has, marked - and +. */
void dump_append_diff(GString *text, const char *expected, const char *found);

/* The last lines, each cut short and escaped: at most `lines` of them and `bytes` in all. */
char *log_tail(const char *log, size_t length, guint lines, size_t bytes);
