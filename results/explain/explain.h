/* Why a state is possible and what is wrong with it, as titled paragraphs of plain text. */
#pragma once

#include "results/explain/reconstruction.h"

typedef struct {
    const char *title;
    GPtrArray *lines; /* each safe for a terminal */
} Paragraph;

/* Unless `is_full`, long lists are cut short, so that it fits one screen. */
GArray *explain(Reconstruction *rebuilt, const char *results_path, bool is_full);
