/* Traces inside the results: their operations as rows, and the file itself, compressed. */
#include <zstd.h>

#include "results/store/database.h"
#include "trace/format/describe.h"

/* A long window finds content that is repeated far apart, as in a recycled WAL. */
enum { CHUNK_SIZE = 1 << 20, WINDOW_LOG = 26, ALWAYS_STORED = 64 << 20 };

void store_trace_file(Results *results, int64_t id, const Trace *trace)
{
    if (SQL(results, "SELECT 1 FROM trace_chunk WHERE trace = ?", INTEGER(id)))
        return;
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG);
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    ZSTD_inBuffer input = {0};
    input.src = g_bytes_get_data(trace->file, &input.size);
    for (size_t left = 1, position = 0; left && !results->error; position++) {
        ZSTD_outBuffer output = {chunk, CHUNK_SIZE, 0};
        left = ZSTD_compressStream2(zstd, &output, &input, ZSTD_e_end);
        if (ZSTD_isError(left))
            database_fail(results, ZSTD_getErrorName(left));
        SQL(results, "INSERT INTO trace_chunk VALUES (?, ?, ?)", INTEGER(id), INTEGER(position),
            BLOB(chunk, output.pos));
    }
    ZSTD_freeCCtx(zstd);
}

static void store_operations(Results *results, int64_t id, const Trace *trace)
{
    g_auto(Cursor) cursor = cursor_new(trace);
    for (Seq seq = 1; seq <= trace->last && !results->error; seq++) {
        const Op *op = trace_op(trace, seq);
        g_auto(OpPaths) paths = op_paths(&cursor, seq);
        g_autofree char *ack = op->kind == OP_ACK ? op_ack_text(op) : NULL;
        SQL(results, "INSERT INTO operation_row VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", INTEGER(id),
            INTEGER(seq), INTEGER(op->pid), TEXT(op_kind_name(op->kind)), TEXT(paths.path),
            TEXT(paths.new_path), INTEGER_IF(op_has_range(op), op->offset),
            INTEGER_IF(op_has_range(op) || op->kind == OP_TRUNCATE, op->length), TEXT(op->actor),
            TEXT(ack));
    }
}

int64_t store_trace(Results *results, const Trace *trace)
{
    char digest[HASH_TEXT_SIZE];
    const size_t size = g_bytes_get_size(trace->file);
    const int64_t id = row_integer(
        SQL(results,
            "INSERT INTO trace_row (digest, size, path) VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
            "SET path = excluded.path RETURNING id",
            TEXT(hash_format(trace->id, digest)), INTEGER(size), TEXT(trace->path)));
    if (!SQL(results, "SELECT 1 FROM operation_row WHERE trace = ?", INTEGER(id)))
        store_operations(results, id, trace);
    if (size <= ALWAYS_STORED)
        store_trace_file(results, id, trace);
    return id;
}
