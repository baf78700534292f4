#include "crashgen/postgres/consistency.h"

#include <inttypes.h>

#include "util/array.h"

enum { PAGE_SIZE = 8192, LSN_BITS = 32, HEXADECIMAL = 16 };

GArray *written_relations(const Trace *trace)
{
    GArray *relations = ARRAY_NEW(Ino);
    g_autofree bool *is_met = g_new0(bool, trace->last_ino + 1);
    g_auto(Cursor) cursor = cursor_new(trace);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op->kind != OP_WRITE || is_met[op->ino])
            continue;
        is_met[op->ino] = true;
        g_autofree char *path = tree_path(cursor_seek(&cursor, seq), op->ino);
        /* A build with pages of another size is left alone. */
        if (path && op->length == PAGE_SIZE &&
            g_regex_match_simple("^(base/\\d+|global)/\\d+$", path, 0, 0))
            g_array_append_val(relations, op->ino);
    }
    return relations;
}

static uint64_t consistent_at(const char *log)
{
    static const char message[] = "consistent recovery state reached at ";
    const char *found = strstr(log, message);
    if (!found)
        return UINT64_MAX;
    char *end;
    const uint64_t high = g_ascii_strtoull(found + strlen(message), &end, HEXADECIMAL);
    return *end == '/' ? high << LSN_BITS | g_ascii_strtoull(end + 1, NULL, HEXADECIMAL)
                       : UINT64_MAX;
}

static uint64_t lsn_of_page(const Inode *file, uint64_t offset)
{
    uint32_t halves[2];
    uint8_t buffer[sizeof halves];
    memcpy(halves, extents_view(file->content, (Range){offset, offset + sizeof halves}, buffer),
           sizeof halves);
    return (uint64_t)halves[0] << LSN_BITS | halves[1];
}

char *describe_page_ahead(const GArray *relations, const Tree *state, const char *log)
{
    const uint64_t limit = consistent_at(log);
    ARRAY_EACH (const Ino, ino, relations) {
        const Inode *file = limit < UINT64_MAX ? tree_inode(state, *ino) : NULL;
        for (uint64_t at = 0; file && file->name_count && at + PAGE_SIZE <= file->size;
             at += PAGE_SIZE) {
            if (lsn_of_page(file, at) <= limit)
                continue;
            g_autofree char *path = tree_path(state, *ino);
            return g_strdup_printf("block %" PRIu64 " of %s is newer than the point at which the "
                                   "standby calls itself consistent",
                                   at / PAGE_SIZE, path ?: "a relation");
        }
    }
    return NULL;
}
