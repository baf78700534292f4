/* Numbers as people type them. Letter case and a space before the unit do not matter. */
#pragma once

#include <stdint.h>

#include "util/error.h"

/* "1000", "1,000", "1_000". */
bool parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, GError **error);

/* "4096", "4k", "16MB", "16 MiB": every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *bytes, GError **error);

/* "300ms", "1.5s", "1m30s", "2h"; a bare number is seconds. The result is above zero. */
bool parse_duration(const char *text, GTimeSpan *duration, GError **error);
