#include "fs/recorder/sync_range.h"

#include <sys/syscall.h>

#include "fs/process/blocked_call.h"
#include "fs/process/memory_map.h"
#include "util/array.h"

/* The addresses given to msync; empty for any other call. */
static Range synced_addresses(uint32_t pid)
{
    g_auto(Fd) file = blocked_call_open(pid);
    BlockedCall call;
    if (!blocked_call_read(file, &call) || call.number != SYS_msync)
        return (Range){0, 0};
    return range_in_blocks((Range){call.arguments[0], call.arguments[0] + call.arguments[1]});
}

Range msync_range_of(uint32_t pid, Ino ino)
{
    const Range addresses = synced_addresses(pid);
    g_autoptr(MemoryMap) map = range_is_empty(addresses) ? NULL : memory_map_read(pid);
    Range range = {UINT64_MAX, 0};
    if (!map)
        return range;
    ARRAY_EACH (const Mapping, mapping, map->mappings) {
        const Range part = range_overlap(mapping->addresses, addresses);
        if (mapping->inode != ino || range_is_empty(part))
            continue;
        range.from = MIN(range.from, mapping->file_offset + part.from - mapping->addresses.from);
        range.to = MAX(range.to, mapping->file_offset + part.to - mapping->addresses.from);
    }
    return range;
}
