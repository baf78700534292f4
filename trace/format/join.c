#include "trace/format/join.h"

typedef enum { FROM_START, FROM_OPERATIONS } Beginning;

/* Appends the trace's records up to operation `last`. Its sites and gaps go to `notes`. */
static void append_records(GString *joined, GString *notes, const Trace *trace, Beginning beginning,
                           Seq last)
{
    const char *file = g_bytes_get_data(trace->file, NULL);
    Seq seq = trace->first - 1;
    bool has_begun = beginning == FROM_START;
    RecordHeader header;
    for (size_t at = sizeof(TraceHeader); at < trace->sound_size; at += record_size(&header)) {
        memcpy(&header, file + at, sizeof header);
        seq += header.kind < RECORD_INFO;
        if (header.kind == RECORD_SITE || header.kind == RECORD_GAP)
            g_string_append_len(notes, file + at, (gssize)record_size(&header));
        else if (has_begun && seq <= last && header.kind != RECORD_END)
            g_string_append_len(joined, file + at, (gssize)record_size(&header));
        has_begun |= header.kind == RECORD_START;
    }
}

static void append_mark(GString *joined, RecordKind kind)
{
    RecordHeader header = {.kind = kind};
    record_seal(&header, &(Op){0});
    g_string_append_len(joined, (const char *)&header, sizeof header);
}

Trace *trace_join(const Trace *workload, Seq cut, const Trace *recovery, GError **error)
{
    g_assert(cut > 0 && cut <= workload->last && !workload->killed_after);
    const TraceHeader header = {.magic = TRACE_MAGIC, .version = TRACE_VERSION};
    GString *joined = g_string_new_len((const char *)&header, sizeof header);
    g_autoptr(GString) notes = g_string_new(NULL);
    append_records(joined, notes, workload, FROM_START, cut);
    append_mark(joined, RECORD_KILL);
    append_records(joined, notes, recovery, FROM_OPERATIONS, recovery->last);
    g_string_append_len(joined, notes->str, (gssize)notes->len);
    append_mark(joined, RECORD_END);
    g_autoptr(GBytes) file = g_string_free_to_bytes(joined);
    return trace_parse(file, NULL, error);
}
