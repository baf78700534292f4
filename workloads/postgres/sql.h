/* Statements on a connection. Every wait ends at an interrupt. */
#pragma once

#include <libpq-fe.h>

#include "util/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* What COPY FROM STDIN reads. */
typedef struct {
    char *(*take)(void *context); /* NULL for nothing */
    void *context;
} CopyInput;

/* Waits for the end of what was sent with PQsendQuery, and returns its last result. What COPY TO
 * STDOUT writes is dropped. */
PGresult *sql_finish(PGconn *connection, CopyInput input, GError **error);
bool sql_is_busy(PGconn *connection);

/* `value`, unless NULL, gets the first value of the result, or an empty string. */
bool sql_run(PGconn *connection, const char *sql, char **value, GError **error);
