/* An SQL file, read as psql reads it. */
#pragma once

#include "util/error.h"

typedef struct {
    char *path, *text;
    char **environment; /* as it was, with the variables that begin with PG */
    size_t start;       /* of what is recorded; all before it prepares the cluster */
} Script;

Script *script_new(const char *path, const char *text);
Script *script_load(const char *path, GError **error);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

/* Unless the script says where the recording starts, it does so after the leading CREATEs. */
void script_start_after_creates(Script *script);

typedef enum {
    PIECE_END,
    PIECE_SQL,
    PIECE_COMMAND,   /* psql's, without the backslash */
    PIECE_DIRECTIVE, /* what follows "-- powercut" */
} PieceKind;

/* It reads as the script runs, since variables and COPY's data depend on what has happened. */
typedef struct {
    const char *at, *end;
    unsigned line; /* where the last piece began */
    GHashTable *variables;
    GString *unsent;     /* the statement so far; a command may come in its middle */
    const char *counted; /* for `line` */
} ScriptReader;

ScriptReader script_reader_new(const Script *script, size_t from, size_t to);
void script_reader_clear(ScriptReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScriptReader, script_reader_clear)

/* Variables are replaced in the text, but for a directive's. */
PieceKind script_read(ScriptReader *reader, char **text);
/* For a command that ends a statement. */
char *script_take_unsent(ScriptReader *reader);
/* The following lines, up to "\.". */
char *script_take_copy_data(void *reader);
