/* Lets a subject recover from a state, in a sandbox, and tells what came of it. It is not shown the
 * cut, so one run serves for every state that gives the subject the same bytes. */
#pragma once

#include "crashgen/check/checker.h"
#include "crashgen/subject/account.h"

/* A checker whose outputs are for `examine` alone. The spec's type and argument are not used. */
Checker *examiner_new(const Subject *subject, const CheckerSpec *spec, const Trace *trace,
                      GError **error);

/* `course` may be NULL. */
bool examine(Checker *examiner, const Tree *tree, Freshness freshness, Account *account,
             Course *course, GError **error);
