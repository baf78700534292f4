/* The trace file, format 1. Integers are little-endian.
 *
 *   "powercut-trace\n\0", a 32-bit version, then records:
 *   RECORD_INFO, the operations that build the starting tree, RECORD_START,
 *   the recorded operations among RECORD_ACTORs, RECORD_SITEs, RECORD_END.
 *
 * A record is a RecordHeader, then name and new_name, each with its NUL, then `length` bytes of
 * data if has_data is 1. A file that stops before RECORD_END is a recording that was killed: it
 * is valid up to its last whole record, after which may come one that begins with RECORD_LEAD
 * zeros, and then only zeros. A checksum that does not match is damage. */
#pragma once

#include <stddef.h>

#include "trace/format/op.h"
#include "util/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "records are stored as they lie in memory");

#define TRACE_MAGIC "powercut-trace\n"
enum { TRACE_VERSION = 1, RECORD_LEAD = 8 };

typedef struct {
    char magic[sizeof TRACE_MAGIC];
    uint32_t version;
} TraceHeader;

/* These continue OpKind. */
typedef enum {
    RECORD_INFO = 128, /* name: the directory; new_name: the workload; mode: INFO flags */
    RECORD_START,
    RECORD_ACTOR, /* from here on `pid` is called `name` */
    RECORD_END,
    RECORD_SITE, /* the call stack numbered `site` is `name`; they come last, numbered from 1 */
} RecordKind;

enum {
    INFO_SEES_SYNC = 1 /* sync and syncfs were watched */
};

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
