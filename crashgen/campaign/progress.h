/* A line on standard error that keeps itself up to date. Silent unless that is a terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *label;
    uint64_t done, failed;
    uint64_t total;   /* UINT64_MAX if unknown */
    int64_t started;  /* monotonic times */
    int64_t deadline; /* INT64_MAX if none */
    bool is_shrinking;
} Progress;

void progress_show(const Progress *progress);
void progress_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void progress_erase(void);
