/* The checker for a whole data directory: the --check-wal rules, and the build's own recovery
 * compared with the acks. Its argument is the bindir. Where both fail, the recovery names it. */
#pragma once

#include "crashgen/check/checker.h"

CheckerFactory postgres_checker_new;
