/* What results keep of a build beside its verdicts, and of its comparison with a baseline. */
#pragma once

#include "results/store/results.h"

/* The notes in use are: version, settings, baseline (the policy that it was compared with), role
 * (baseline), look (second), and the counts new and mended. */
bool results_note(Results *results, int64_t campaign, const char *name, const char *value,
                  GError **error);

/* A finding, in terms that hold across recordings. */
typedef struct {
    int64_t id;
    char *symptom;
    GHashTable *losses; /* the loss_pattern of each operation that its example lost */
} Cause;

char *loss_pattern(const char *op, const char *path, const char *new_path);

GArray *causes_new(void);
/* Adds those of a campaign. */
bool results_add_causes(Results *results, int64_t campaign, GArray *causes, GError **error);
bool results_mark_novelty(Results *results, int64_t finding, bool is_new, GError **error);
