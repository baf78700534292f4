/* The target files that come with powercut. */
#pragma once

#include "workloads/file/target_file.h"

/* All of them, sorted by name. */
GPtrArray *catalogue_load(GError **error);

/* The file at that path, or else the catalogue's of that name. */
TargetFile *catalogue_find(const char *typed, GError **error);
