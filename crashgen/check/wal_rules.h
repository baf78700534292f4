/* --check-wal: the rules of a pg_wal directory, judged against what the trace promised. It needs no
 * server and parses no WAL record. */
#pragma once

#include "crashgen/check/checker.h"

CheckerFactory wal_rules_new;
