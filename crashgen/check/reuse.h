/* Verdicts by what the checker read. A state that would give it the same answer to every read of an
 * earlier run gets that run's verdict. Safe for several threads. */
#pragma once

#include "crashgen/check/checker.h"

typedef struct Reuse Reuse;

/* The states have much in common with `usual`, which must outlive it. */
Reuse *reuse_new(const Tree *usual, bool ignores_times);
void reuse_free(Reuse *reuse);

bool reuse_find(Reuse *reuse, const Tree *tree, Verdict *verdict);
/* Equal for trees that part from all earlier runs at the same read, with the same answer. 0 if the
 * verdict is known. */
Hash reuse_family(Reuse *reuse, const Tree *tree);
/* `reads` has the Reads of a run on that tree. */
void reuse_add(Reuse *reuse, const Tree *tree, const GArray *reads, const Verdict *verdict);
