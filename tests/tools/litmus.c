/* litmus setup CASE DIR   builds the case's starting tree
 * litmus run CASE DIR     performs its steps as real system calls
 * litmus dump DIR         prints the acks and the tree as one line */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "tests/support/scenario.h"
#include "trace/disk/export.h"
#include "trace/disk/import.h"
#include "trace/disk/replay.h"

static bool run(const Trace *trace, Fd directory, GError **error)
{
    g_autoptr(Replay) replay = replay_new(trace, &directory);
    g_auto(Fd) acks = open(getenv("POWERCUT_ACKS") ?: "/dev/null", O_WRONLY | O_APPEND);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (!replay_op(replay, seq, error))
            return false;
        if (op->kind == OP_ACK && write(acks, op->data, op->length) < 0)
            return fail_errno(error, "cannot acknowledge");
    }
    return true;
}

static bool dump(Fd directory, const char *path, GError **error)
{
    g_auto(Fd) scratch = file_open_scratch(error);
    g_autoptr(Writer) writer = writer_new(scratch);
    g_auto(Tree) tree = tree_new();
    if (!tree_import(&tree, writer, directory, path, error))
        return false;
    g_autofree char *acks = NULL;
    size_t size;
    if (g_file_get_contents(getenv("POWERCUT_ACKS") ?: "", &acks, &size, NULL))
        tree_apply(&tree,
                   &(Op){.kind = OP_ACK, .ino = INO_ACKS, .length = size, .data = (uint8_t *)acks});
    g_autofree char *line = tree_dump(&tree);
    return puts(line) >= 0;
}

int main(int count, char **words)
{
    if (count < 3)
        errx(2, "usage: litmus setup CASE DIR | run CASE DIR | dump DIR");
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    const char *path = words[count - 1];
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY);
    if (count == 3) {
        dump(directory, path, &error);
    } else if (g_file_get_contents(words[2], &text, NULL, &error)) {
        g_autoptr(Trace) trace = scenario_trace(text);
        if (trace->volumes->len > 1)
            errx(2, "%s has more than one volume", words[2]);
        if (strcmp(words[1], "setup") == 0)
            tree_export(trace_start(trace), INO_ROOT, directory, path, &error);
        else
            run(trace, directory, &error);
    }
    if (error)
        errx(1, "%s", error->message);
    return 0;
}
