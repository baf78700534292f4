/* Which blocks a real file has. */
#pragma once

#include "trace/tree/tree.h"
#include "util/file.h"

/* An Allocation for each byte, as far as the filesystem tells. */
Intervals real_allocation(Fd fd);
