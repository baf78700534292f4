/* For a filesystem whose syncs write a log beside the journal: how far that log reaches. */
#pragma once

#include "crashgen/model/effects.h"

/* By effect: the first cut at which the log may hold it, so that it can persist out of order. */
Seq *sync_log_reach(const Effects *effects);
