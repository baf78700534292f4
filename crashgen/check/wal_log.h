/* The format of the built-in WAL, which its writer shares with the checker that reads it.
 *
 * A record is a header and its payload, and may run on into the next segment. One with no payload
 * ends its segment. The log ends at the first record whose checksum is wrong; since that covers the
 * record's position, what a recycled segment held before never passes. */
#pragma once

#include "util/hash.h"

#include <stdbool.h>

/* A position in the log: a segment's number times the segment size, plus an offset. */
typedef uint64_t Lsn;

enum {
    WAL_PAGE = 8192,
    WAL_MIN_SEGMENT = 2 * WAL_PAGE,
    WAL_MAX_SEGMENT = 1 << 30,
    WAL_MAX_RECORD = 1 << 28
};

/* The workload of a trace that a search of schedules has picked. Such a trace is decided, while
 * those of random schedules are sampled. */
#define WAL_PICKED_SCHEDULE "a picked schedule"

typedef struct {
    char text[48];
} WalName;

/* Such as 000000010000000000000003, with `prefix` and `suffix` around it. */
WalName wal_name(uint64_t segment_size, const char *prefix, uint64_t segment, const char *suffix);

typedef struct {
    uint64_t length;
    uint64_t checksum;
} WalRecordHeader;

static inline WalRecordHeader wal_record_header(uint64_t salt, Lsn start, const void *payload,
                                                uint64_t length)
{
    return (WalRecordHeader){length, (uint64_t)HASH_OF(salt, start, hash_bytes(payload, length))};
}

static inline Lsn lsn_round_up(Lsn position, uint64_t unit)
{
    return (position + unit - 1) / unit * unit;
}

/* Fills `bytes` from a segment. False if that is missing or too short. */
typedef bool WalSegmentReader(void *context, const char *name, uint64_t offset, void *bytes,
                              size_t length);
typedef void WalRecordVisitor(void *context, Lsn end, const void *payload, size_t length);

/* Recovery: visits the records from `redo` on, looking segments up by name. Returns where they end.
 */
Lsn wal_recover(uint64_t segment_size, uint64_t salt, Lsn redo, WalSegmentReader *read,
                WalRecordVisitor *visit, void *context);
