/* The campaigns and the findings, as JSON arrays of objects. Texts are valid UTF-8. */
#pragma once

#include <jansson.h>

#include "results/store/results.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The columns of the view `campaigns`, with a long workload cut short, its notes, and two numbers
 * from 1 that place the campaign in a table: `line` for its workload and policy, `column` for its
 * model. */
json_t *results_list_campaigns(Results *results, GError **error);

/* Up to `limit` findings, by campaign. The campaigns take turns at filling the list, each with its
 * worst finding first, so that one cannot crowd out the others.
 *
 * Each has the columns of the view `findings`; its harm and filesystems; is_baseline; its
 * campaign's workload, policy and model; `turn`, from 1; `operations_so_far`, the size of the
 * campaigns of all turns up to this one; and `total`, the number of findings in the file. */
json_t *results_list_findings(Results *results, uint64_t limit, GError **error);

static inline json_int_t listed_number(const json_t *row, const char *column)
{
    return json_integer_value(json_object_get(row, column));
}
