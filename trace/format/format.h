/* The trace file, format 2. Integers are little-endian.
 *
 *   "powercut-trace\n\0", a 32-bit version, then records:
 *   RECORD_INFO, the operations that build the starting tree, RECORD_START,
 *   the recorded operations among RECORD_ACTORs and RECORD_GAPs, RECORD_SITEs, RECORD_END.
 *
 * A record is a RecordHeader, then name and new_name, each with its NUL, then `length` bytes of
 * data if has_data is 1. A file that stops before RECORD_END is a recording that was killed: it
 * is valid up to its last whole record, after which may come the beginning of another, or one that
 * lacks its first RECORD_LEAD bytes, and then only zeros. Any other checksum that does not match is
 * damage, and the trace ends before it.
 *
 * Format 1 is the same, less the kinds after OP_FAILED_SYNC and RECORD_SITE, and all but the first
 * of the INFO flags. It does not say who recorded, nor which zeros of the starting tree were holes.
 */
#pragma once

#include <stddef.h>

#include "trace/format/op.h"
#include "util/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "records are stored as they lie in memory");

#define TRACE_MAGIC "powercut-trace\n"
enum { TRACE_VERSION = 2, RECORD_LEAD = 8 };

typedef struct {
    char magic[sizeof TRACE_MAGIC];
    uint32_t version;
} TraceHeader;

/* These continue OpKind. */
typedef enum {
    /* name: the directory; new_name: the workload; mode: InfoFlags; uid and gid: who recorded;
     * data: their other groups, 32 bits each */
    RECORD_INFO = 128,
    RECORD_START,
    RECORD_ACTOR, /* from here on `pid` is called `name` */
    RECORD_END,
    RECORD_SITE, /* the call stack numbered `site` is `name`; they come last, numbered from 1 */
    RECORD_GAP,  /* name: what the recorder did not see, as a sentence; mode: a GapKind */
    RECORD_KILL, /* the workload was killed here, and what follows is a recovery */
} RecordKind;

typedef enum {
    GAP_PARTIAL,    /* some states may be missing, so no search is exhaustive */
    GAP_UNRECORDED, /* files changed that are not in the trace, so a pass would mean nothing */
} GapKind;

typedef enum {
    INFO_SEES_SYNC = 1 << 0,    /* sync and syncfs were watched */
    INFO_DISCARDED = 1 << 1,    /* the directory was not to be written back */
    INFO_TEMPORARY = 1 << 2,    /* the file is powercut's own, kept only until that is done */
    INFO_HAS_FAILURES = 1 << 3, /* some operations were to be made to fail */
} InfoFlags;

typedef struct {
    uint32_t header_checksum; /* low half of XXH3-64 of the rest of the header */
    uint16_t kind, has_data;
    uint16_t name_size, new_name_size; /* 0 for no name */
    uint32_t pid, ino, dir, new_dir, mode, uid, gid, site, error;
    uint64_t offset, length;
    int64_t time;
    uint64_t body_checksum; /* XXH3-64 of name, new_name and data, added up as 1:3:5 */
} RecordHeader;

_Static_assert(sizeof(RecordHeader) == 80, "no padding");

static inline uint32_t record_header_checksum(const RecordHeader *header)
{
    return (uint32_t)XXH3_64bits(&header->kind, sizeof *header - offsetof(RecordHeader, kind));
}

static inline uint64_t record_body_checksum(const RecordHeader *header, const Op *op)
{
    return XXH3_64bits(op->name, header->name_size) +
           3 * XXH3_64bits(op->new_name, header->new_name_size) +
           5 * XXH3_64bits(op->data, op->data ? op->length : 0);
}

static inline void record_seal(RecordHeader *header, const Op *op)
{
    header->body_checksum = record_body_checksum(header, op);
    header->header_checksum = record_header_checksum(header);
}

/* With its header. */
static inline uint64_t record_size(const RecordHeader *header)
{
    return sizeof *header + header->name_size + header->new_name_size +
           (header->has_data ? header->length : 0);
}
