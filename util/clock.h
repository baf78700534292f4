/* Times of files and of operations: nanoseconds since 1970. */
#pragma once

#include <stdint.h>
#include <time.h>

int64_t time_now(void);
/* Times beyond the years 1678 to 2262 are clamped, as filesystems clamp to their own range. */
int64_t time_from_timespec(struct timespec time);
struct timespec time_to_timespec(int64_t time);
