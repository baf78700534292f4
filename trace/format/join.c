#include "trace/format/join.h"

typedef enum { PART_START, PART_OPERATIONS, PART_END } Part;

/* Appends that part of the trace's records, with the operations up to `last`. */
static void append_part(GString *joined, const Trace *trace, Part wanted, Seq last)
{
    size_t size;
    const char *file = g_bytes_get_data(trace->file, &size);
    const char *at = file + sizeof(TraceHeader);
    Seq seq = trace->first - 1;
    for (Part part = PART_START; at < file + trace->sound_size;) {
        RecordHeader header;
        memcpy(&header, at, sizeof header);
        const size_t length = sizeof header + header.name_size + header.new_name_size +
                              (header.has_data ? header.length : 0);
        seq += header.kind < RECORD_INFO;
        const bool is_of_end = header.kind == RECORD_SITE || header.kind == RECORD_GAP;
        if (is_of_end ? wanted == PART_END
                      : part == wanted && seq <= last && header.kind != RECORD_END)
            g_string_append_len(joined, at, (gssize)length);
        part = header.kind == RECORD_START ? PART_OPERATIONS : part;
        at += length;
    }
}

static void append_mark(GString *joined, RecordKind kind)
{
    RecordHeader header = {.kind = kind};
    header.body_checksum = record_body_checksum(&header, &(Op){0});
    header.header_checksum = record_header_checksum(&header);
    g_string_append_len(joined, (const char *)&header, sizeof header);
}

Trace *trace_join(const Trace *workload, Seq cut, const Trace *recovery, GError **error)
{
    g_assert(cut > 0 && cut <= workload->last && !workload->killed_after);
    const TraceHeader header = {.magic = TRACE_MAGIC, .version = TRACE_VERSION};
    GString *joined = g_string_new_len((const char *)&header, sizeof header);
    append_part(joined, workload, PART_START, 0);
    append_part(joined, workload, PART_OPERATIONS, cut);
    append_mark(joined, RECORD_KILL);
    append_part(joined, recovery, PART_OPERATIONS, recovery->last);
    append_part(joined, workload, PART_END, 0);
    append_part(joined, recovery, PART_END, 0);
    append_mark(joined, RECORD_END);
    g_autoptr(GBytes) file = g_string_free_to_bytes(joined);
    return trace_parse(file, NULL, error);
}
