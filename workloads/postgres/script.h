/* A user's SQL file, as statements. */
#pragma once

#include "util/error.h"

typedef struct {
    char *sql;
    unsigned line;
} Statement;

typedef struct {
    char *path;
    GArray *statements;
    guint setup_count; /* the CREATE statements at its start, which run before the recording */
} Script;

Script *script_load(const char *path, GError **error);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

/* Puts the statement's place before the error. Returns false. */
bool script_blame(const Script *script, guint index, GError **error);
