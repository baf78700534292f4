/* Every checker, by the name that results store. */
#pragma once

#include "crashgen/check/checker.h"

CheckerFactory command_checker_new, wal_rules_new, wal_recovery_new, postgres_checker_new,
    target_checker_new;

/* The one that spec->type names. */
CheckerFactory checker_new;

/* Changes with all that is known to bear on its verdicts. */
Hash checker_identity(const CheckerSpec *spec, const Trace *trace);

/* What a checker with this argument would run, for a person to read. */
char *checker_describe(const char *type, const char *argument);
