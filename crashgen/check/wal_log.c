#include "crashgen/check/wal_log.h"

#include <inttypes.h>
#include <stdio.h>

WalName wal_name(uint64_t segment_size, const char *prefix, uint64_t segment, const char *suffix)
{
    const uint64_t per_4gib = ((uint64_t)1 << 32) / segment_size;
    WalName name;
    snprintf(name.text, sizeof name.text, "%s00000001%08" PRIX32 "%08" PRIX32 "%s", prefix,
             (uint32_t)(segment / per_4gib), (uint32_t)(segment % per_4gib), suffix);
    return name;
}

static bool read_log(uint64_t segment_size, WalSegmentReader *read, void *context, Lsn from,
                     void *bytes, size_t length)
{
    for (size_t done = 0, count; done < length; done += count) {
        const uint64_t offset = (from + done) % segment_size;
        count = MIN(length - done, segment_size - offset);
        if (!read(context, wal_name(segment_size, "", (from + done) / segment_size, "").text,
                  offset, (char *)bytes + done, count))
            return false;
    }
    return true;
}

Lsn wal_recover(uint64_t segment_size, uint64_t salt, Lsn redo, WalSegmentReader *read,
                WalRecordVisitor *visit, void *context)
{

    g_autoptr(GByteArray) payload = g_byte_array_new();
    Lsn at = redo;
    for (WalRecordHeader header;
         read_log(segment_size, read, context, at, &header, sizeof header) &&
         header.length <= WAL_MAX_RECORD;) {
        g_byte_array_set_size(payload, (guint)header.length);
        if (!read_log(segment_size, read, context, at + sizeof header, payload->data,
                      payload->len) ||
            header.checksum != wal_record_header(salt, at, payload->data, payload->len).checksum)
            break;
        at += sizeof header + payload->len;
        if (payload->len)
            visit(context, at, payload->data, payload->len);
        else
            at = lsn_round_up(at, segment_size);
    }
    return at;
}
