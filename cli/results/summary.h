/* Campaigns and findings, summed up.  `ids` is a list of campaigns in SQL; NULL means all. */
#pragma once

#include "results/explain/reconstruction.h"

bool print_campaigns(Results *results, const char *ids, Format format, GError **error);
/* Prints nothing if there are none. */
bool print_findings(Results *results, const char *ids, GError **error);
bool print_new_findings(Results *results, const char *ids, GError **error);
/* Both, for all campaigns. */
bool print_overview(Results *results, Format format, GError **error);
void print_explanation(Reconstruction *rebuilt, const char *results_path, bool is_full);

/* Loads the outcome whose id was typed. */
Reconstruction *load_typed_outcome(const char *db, const char *id, GError **error);
