/* The results as plain text, for a mail. */
#pragma once

#include "results/store/results.h"

/* No line is longer than 72 columns. It explains up to `explained` findings that a baseline does
 * not have, or for REPORT_AUTOMATIC a few. */
char *report_text(Results *results, uint64_t explained, GError **error);
