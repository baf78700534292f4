/* Where a program that repeats itself breaks a habit.
 *
 * Operations fall into *classes* by their shape. A class can have two kinds of habit towards each
 * other class: that none of those is pending when it comes, and that one of those comes, or does
 * not come, between two of its own. Each habit is about two classes alone, so unrelated operations
 * in between neither hide a lapse nor look like one. */
#pragma once

#include "crashgen/model/plan.h"

enum { LAPSE_OPS = 3 };

typedef struct {
    Seq cut;
    /* Pending at the cut, and 0 for none: the one that is out of place, and then those that the
     * program is usually quickest to make durable. */
    Seq ops[LAPSE_OPS];
    float share;     /* of the occasions on which the habit is broken */
    bool is_overdue; /* the first of them should have been durable by now */
} Lapse;

/* Of Lapse, at cuts from `first` to `last`. Each habit has a few at most. */
GArray *find_lapses(const Plan *plan, Seq first, Seq last);
