/* The top of the page: the totals, and the table of workloads and policies against models. */
#pragma once

#include "results/store/listing.h"

/* Both lists are from results/store/listing.h. Each campaign gains the id of its first finding. */
json_t *overview_values(json_t *campaigns, const json_t *findings);
