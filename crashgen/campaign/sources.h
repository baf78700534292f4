/* Every source of states, by name. */
#pragma once

#include "crashgen/search/source.h"

/* Ignores letter case. */
bool source_named(const char *name, Source *source, GError **error);
