/* What the page says about one finding. */
#pragma once

#include <jansson.h>

#include "results/store/results.h"

/* Its timeline, the paragraphs of its explanation, and the lists that those cut short. */
json_t *finding_values(Results *results, int64_t id, GError **error);
