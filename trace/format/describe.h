/* Operations in words, with the paths that they had when they were issued. */
#pragma once

#include "trace/format/trace.h"

typedef struct {
    char *path;
    char *new_path; /* of a link or a rename, or a symbolic link's target; else NULL */
} OpPaths;

/* The cursor is left just before the operation. A file without a name goes by its last one. */
OpPaths op_paths(Cursor *cursor, Seq seq);
void op_paths_clear(OpPaths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpPaths, op_paths_clear)

/* The text of an ack, without its newline. */
char *op_ack_text(const Op *op);

/* Such as "rename tmp -> f" or "write f, 100 bytes at 4096": one line, safe for a terminal. */
char *op_describe(Cursor *cursor, Seq seq);
/* Such as "sqlite3 (pid 812)". */
char *op_describe_actor(const Op *op);

/* The innermost frames, on one line. */
char *stack_describe(const char *stack, unsigned frames);

/* One line for each path where `after` differs from `before`, sorted. */
GPtrArray *tree_describe_diff(const Tree *before, const Tree *after);
