#include "crashgen/check/wal_log.h"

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

Lsn wal_recover(const WalOptions *options, Lsn redo, WalSegmentReader *read,
                WalRecordVisitor *visit, void *context)
{
    const uint64_t size = options->segment_size;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    Lsn at = redo;
    for (WalRecordHeader header; read_log(size, read, context, at, &header, sizeof header) &&
                                 header.length <= WAL_MAX_RECORD;) {
        g_byte_array_set_size(payload, (guint)header.length);
        if (!read_log(size, read, context, at + sizeof header, payload->data, payload->len) ||
            header.checksum !=
                wal_record_header(options->salt, at, payload->data, payload->len).checksum)
            break;
        at += sizeof header + payload->len;
        if (payload->len)
            visit(context, at, payload->data, payload->len);
        else
            at = lsn_round_up(at, size);
    }
    return at;
}
