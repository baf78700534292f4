/* Tells, with no system call, that nobody on the machine has mapped anything. The kernel's perf
 * events log each mmap, mprotect, fork and exit into a ring for each processor, before the call
 * returns; they leave out munmap. That takes CAP_PERFMON. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct MmapWatch MmapWatch;

typedef bool DeviceTest(const void *context, dev_t device);

MmapWatch *mmap_watch_new(DeviceTest *is_wanted, const void *context);
void mmap_watch_free(MmapWatch *watch);

/* Counts that only grow. */
typedef struct {
    uint64_t events; /* above 0; without the right to watch, it grows at every call */
    uint64_t wanted; /* shared mappings of a wanted device, and events that were missed */
} MmapCounts;

MmapCounts mmap_watch_count(MmapWatch *watch);
