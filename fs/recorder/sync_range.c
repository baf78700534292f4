#include "fs/recorder/sync_range.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

#include "fs/process/blocked_call.h"
#include "fs/process/memory_map.h"
#include "fs/process/status.h"
#include "util/array.h"

static const SyncExtent unknown = {.scope = SYNC_IS_UNKNOWN};

SyncExtent sync_extent_of_call(uint32_t thread, dev_t device, Ino ino)
{
    g_auto(Fd) file = blocked_call_open(thread);
    BlockedCall call;
    if (!blocked_call_read(file, &call))
        return unknown;
    if (call.number == SYS_fsync || call.number == SYS_fdatasync)
        return (SyncExtent){.scope = SYNC_IS_WHOLE};
    if (call.number != SYS_msync)
        return (SyncExtent){.scope = SYNC_IS_PART_OF_WRITE};
    const Range addresses =
        range_in_blocks((Range){call.arguments[0], call.arguments[0] + call.arguments[1]});
    g_autoptr(MemoryMap) map = memory_map_read_parts(thread, &addresses, 1);
    if (!map)
        return unknown;
    Range range = {UINT64_MAX, 0};
    ARRAY_EACH (const Mapping, mapping, map->mappings) {
        const Range part = range_overlap(mapping->addresses, addresses);
        if (mapping->inode != ino || mapping->device != device || range_is_empty(part))
            continue;
        range.from = MIN(range.from, mapping->file_offset + part.from - mapping->addresses.from);
        range.to = MAX(range.to, mapping->file_offset + part.to - mapping->addresses.from);
    }
    return range_is_empty(range) ? unknown : (SyncExtent){.scope = SYNC_IS_RANGE, .range = range};
}

typedef struct {
    uint32_t process;
    dev_t device;
    Ino ino;
    GHashTable *positions;
} Wanted;

static bool is_sync_of(const Wanted *wanted, const struct io_uring_sqe *request)
{
    dev_t device;
    uint64_t ino;
    return request->opcode == IORING_OP_FSYNC &&
           (request->flags & IOSQE_FIXED_FILE ||
            (proc_identify(wanted->process, request->fd, &device, &ino) &&
             device == wanted->device && ino == wanted->ino));
}

static SyncExtent extent_of(const struct io_uring_sqe *request)
{
    /* The kernel takes the end for the last byte, and an end of 0 for the file's. */
    const uint64_t last = request->off + request->len;
    if (last == 0)
        return (SyncExtent){.scope = SYNC_IS_WHOLE};
    return (SyncExtent){
        .scope = SYNC_IS_RANGE,
        .range = {MIN((uint64_t)request->off, MAX_FILE_SIZE - 1), MIN(last + 1, MAX_FILE_SIZE)}};
}

/* A request stays in its ring until the ring has come round. */
static SyncExtent search_ring(const Wanted *wanted, int descriptor)
{
    g_autofree char *info = g_strdup_printf("fdinfo/%d", descriptor);
    const uint32_t mask = (uint32_t)proc_number(wanted->process, info, "SqMask", 16);
    const uint32_t tail = (uint32_t)proc_number(wanted->process, info, "SqTail", 10);
    g_auto(Fd) process = pidfd_open((pid_t)wanted->process, 0);
    g_auto(Fd) ring = pidfd_getfd(process, descriptor, 0);
    const size_t size = (mask + (size_t)1) * sizeof(struct io_uring_sqe);
    struct io_uring_sqe *requests = mmap(NULL, size, PROT_READ, MAP_SHARED, ring, IORING_OFF_SQES);
    if (requests == MAP_FAILED)
        return unknown;
    gpointer key = GSIZE_TO_POINTER((gsize)HASH_OF(wanted->process, (Hash)descriptor, wanted->ino));
    const uint32_t unseen = tail - GPOINTER_TO_UINT(g_hash_table_lookup(wanted->positions, key));
    SyncExtent extent = unknown;
    for (uint32_t at = tail - MIN(unseen, MIN(tail, mask + 1));
         at != tail && extent.scope == SYNC_IS_UNKNOWN; at++)
        if (is_sync_of(wanted, &requests[at & mask])) {
            extent = extent_of(&requests[at & mask]);
            g_hash_table_insert(wanted->positions, key, GUINT_TO_POINTER(at + 1));
        }
    munmap(requests, size);
    return extent;
}

SyncExtent sync_extent_of_ring(uint32_t thread, dev_t device, Ino ino, GHashTable *positions)
{
    const Wanted wanted = {.process = (uint32_t)proc_status_number(thread, "Tgid", 10),
                           .device = device,
                           .ino = ino,
                           .positions = positions};
    g_auto(Fd) descriptors = proc_open(wanted.process, "fd");
    g_autoptr(GPtrArray) names = descriptors < 0 ? NULL : file_list(descriptors);
    SyncExtent extent = unknown;
    for (guint i = 0; names && i < names->len && extent.scope == SYNC_IS_UNKNOWN; i++) {
        char target[32] = "";
        if (readlinkat(descriptors, names->pdata[i], target, sizeof target - 1) > 0 &&
            strcmp(target, "anon_inode:[io_uring]") == 0)
            extent = search_ring(&wanted, (int)strtol(names->pdata[i], NULL, 10));
    }
    return extent;
}
