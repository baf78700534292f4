#include "cli/cli.h"
#include "trace/format/describe.h"
#include "util/array.h"

static void add_number(Table *table, bool is_known, uint64_t value)
{
    if (is_known)
        table_integer(table, (int64_t)value);
    else
        table_null(table);
}

static Status run(Invocation *invocation, GError **error)
{
    cli_add_format(invocation);
    g_autoptr(Trace) trace =
        cli_parse(invocation, error) ? trace_open(invocation->arguments[0], error) : NULL;
    if (!trace)
        return STATUS_ERROR;
    ARRAY_EACH (const Gap, gap, trace->gaps)
        note("%s", gap->sentence);
    Table *table = table_new(invocation->format,
                             (const char *[]){"seq", "pid", "op", "path", "new_path", "offset",
                                              "length", "process", "ack", "site", NULL});
    g_auto(Cursor) cursor = cursor_new(trace);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        g_auto(OpPaths) paths = op_paths(&cursor, seq);
        g_autofree char *ack = op->kind == OP_ACK ? op_ack_text(op) : NULL;
        table_integer(table, seq);
        table_integer(table, op->pid);
        table_text(table, op_kind_name(op->kind));
        table_text(table, paths.path);
        table_text(table, paths.new_path);
        add_number(table, op_has_range(op), op->offset);
        add_number(table, op_has_range(op) || op->kind == OP_TRUNCATE, op->length);
        table_text(table, op->actor);
        table_text(table, ack);
        table_text(table, trace_stack(trace, op));
    }
    table_end(table);
    return trace->damage ? STATUS_ERROR : STATUS_OK;
}

const Command trace_command = {
    .name = "trace",
    .usage = "TRACE",
    .summary = "List the recorded operations",
    .details = "Example:\n"
               "  powercut trace wal.trace --format csv | grep rename\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
