/* The results as one HTML page, which has no script and loads nothing. */
#pragma once

#include "results/store/results.h"

enum {
    REPORT_AUTOMATIC = 0 /* as many findings as keep the page small and quick to make */
};

/* Explains up to `explained` findings, and lists more. One that cannot be rebuilt is an error, but
 * the page is still written, and says so.
 */
bool report_write(Results *results, const char *path, uint64_t explained, GError **error);
