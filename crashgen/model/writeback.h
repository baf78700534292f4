/* What sync_file_range does: it starts the writing of dirty pages, and waits for pages that are
 * being written. It sends no flush and commits no metadata. */
#pragma once

#include "crashgen/model/effects.h"

/* By effect: the operation by whose end the disk has received it, or SEQ_NEVER. NULL if the trace
 * has no sync_file_range. */
Seq *writeback_ends(const Effects *effects);
