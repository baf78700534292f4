/* The running kernel as a source of states. */
#pragma once

#include "crashgen/search/source.h"

bool kernel_source_is_available(const Source *source, GError **error);
bool kernel_source_run(const Source *source, SourceRequest *request, GError **error);
