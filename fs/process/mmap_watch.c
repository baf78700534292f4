#include "fs/process/mmap_watch.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/array.h"
#include "util/file.h"

enum {
    CALLS_BEFORE_WATCHING = 256, /* fewer do not repay the opening of the rings */
    RING_BYTES = 64 << 10,
    LONGEST_RECORD = 2 * PATH_MAX, /* the kernel may be writing one past the head */
};

typedef struct {
    const struct perf_event_mmap_page *header; /* the records follow it */
    uint64_t tail;
} Ring;

/* The beginning of a PERF_RECORD_MMAP2. */
typedef struct {
    struct perf_event_header header;
    uint32_t process, thread;
    uint64_t address, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
} Record;

struct MmapWatch {
    GArray *rings; /* one for every processor, or none */
    DeviceTest *is_wanted;
    const void *context;
    MmapCounts counts;
};

static size_t ring_size(void)
{
    return (size_t)getpagesize() + RING_BYTES;
}

static void ring_clear(void *ring)
{
    munmap((void *)((Ring *)ring)->header, ring_size());
}

/* Mapped for reading only, a ring overwrites its oldest records and so never stops. */
static void *map_ring(long processor)
{
    struct perf_event_attr wanted = {.size = sizeof wanted,
                                     .type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .mmap = true,
                                     .mmap2 = true,
                                     .mmap_data = true};
    g_auto(Fd) event =
        (Fd)syscall(SYS_perf_event_open, &wanted, -1, processor, -1, PERF_FLAG_FD_CLOEXEC);
    return mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, event, 0);
}

static void open_rings(GArray *rings)
{
    for (long processor = sysconf(_SC_NPROCESSORS_CONF); processor-- > 0;) {
        const void *ring = map_ring(processor);
        if (ring == MAP_FAILED) {
            g_array_set_size(rings, 0);
            return;
        }
        ARRAY_PUSH(rings, Ring, .header = ring);
    }
}

MmapWatch *mmap_watch_new(DeviceTest *is_wanted, const void *context)
{
    MmapWatch *watch = g_new(MmapWatch, 1);
    *watch = (MmapWatch){.rings = ARRAY_NEW(Ring), .is_wanted = is_wanted, .context = context};
    g_array_set_clear_func(watch->rings, ring_clear);
    return watch;
}

void mmap_watch_free(MmapWatch *watch)
{
    g_array_unref(watch->rings);
    g_free(watch);
}

static uint64_t head_of(const Ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static Record record_at(const Ring *ring, uint64_t position)
{
    const char *records = (const char *)ring->header + ring->header->data_offset;
    const size_t at = position % RING_BYTES, before_wrap = MIN(sizeof(Record), RING_BYTES - at);
    Record record;
    memcpy(mempcpy(&record, records + at, before_wrap), records, sizeof record - before_wrap);
    return record;
}

static bool may_have_wanted(const MmapWatch *watch, const Ring *ring, uint64_t head)
{
    for (uint64_t at = ring->tail; at < head;) {
        const Record record = record_at(ring, at);
        if (head_of(ring) - at > RING_BYTES - LONGEST_RECORD || !record.header.size)
            return true;
        if (record.header.type == PERF_RECORD_MMAP2 && record.flags & MAP_SHARED &&
            watch->is_wanted(watch->context, makedev(record.major, record.minor)))
            return true;
        at += record.header.size;
    }
    return false;
}

MmapCounts mmap_watch_count(MmapWatch *watch)
{
    if (!watch->rings->len && ++watch->counts.events == CALLS_BEFORE_WATCHING)
        open_rings(watch->rings);
    ARRAY_EACH (Ring, ring, watch->rings) {
        const uint64_t head = head_of(ring);
        watch->counts.events += head != ring->tail;
        watch->counts.wanted += may_have_wanted(watch, ring, head);
        ring->tail = head;
    }
    return watch->counts;
}
