/* A line on standard error that keeps itself up to date. Where that is a log, a campaign adds a
 * line every half minute, and the rest is silent. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *label;
    uint64_t done, failed;
    uint64_t done_before; /* it was resumed */
    uint64_t total;       /* UINT64_MAX if unknown */
    int64_t started;      /* monotonic times */
    int64_t deadline;     /* INT64_MAX if none */
    bool is_shrinking;
    int64_t logged; /* when its last line was; 0 before the first */
} Progress;

void progress_show(Progress *progress);
void progress_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void progress_erase(void);
