/* What a process has mapped where, from /proc/PID/maps. */
#pragma once

#include <glib.h>

#include "trace/tree/extents.h"

typedef struct {
    Range addresses;
    uint64_t file_offset, device, inode; /* the inode is 0 if no file backs it */
    const char *path;
    bool is_code, is_writable, is_shared;
} Mapping;

typedef struct {
    GArray *mappings; /* in the order of their addresses */
    char *text;       /* holds their paths */
} MemoryMap;

/* NULL, with errno set, on failure. This takes the lock on the process's memory, which one of its
 * threads may hold while it waits for the filesystem: the server's thread must not call it. */
MemoryMap *memory_map_read(uint32_t thread);
/* The same, but quicker: it may lack the paths, and the mappings at other addresses. */
MemoryMap *memory_map_read_parts(uint32_t thread, const Range *parts, size_t count);
/* Whether it is writable, or mprotect could make it so. True in doubt. It takes the same lock. */
bool mapping_may_become_writable(uint32_t process, const Mapping *mapping);
void memory_map_free(MemoryMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryMap, memory_map_free)
