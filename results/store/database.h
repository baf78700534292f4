/* The SQLite file behind the results. Private to results/.
 *
 * Errors are sticky: after the first, every call does nothing and finds no row, until
 * database_check hands it over. A series of statements therefore needs one check. */
#pragma once

#include <sqlite3.h>

#include "results/store/results.h"

struct Results {
    char *path; /* as typed */
    sqlite3 *sqlite;
    GHashTable *statements;
    GError *error;
    GTimeSpan attempt; /* how long to wait for a lock; 0 for until a signal */
    int64_t waits_since;
    bool has_announced_wait;
};

/* A parameter. Write them with the macros below. */
typedef struct {
    int type;
    int64_t integer;
    double real;
    const void *bytes;
    size_t size;
} Value;

#define INTEGER(value)                                                                             \
    {                                                                                              \
        SQLITE_INTEGER, .integer = (int64_t)(value)                                                \
    }
#define INTEGER_IF(is_known, value)                                                                \
    {                                                                                              \
        (is_known) ? SQLITE_INTEGER : SQLITE_NULL, .integer = (int64_t)(value)                     \
    }
#define REAL(value)                                                                                \
    {                                                                                              \
        SQLITE_FLOAT, .real = (value)                                                              \
    }
#define TEXT(value)                                                                                \
    {                                                                                              \
        SQLITE_TEXT, .bytes = (value)                                                              \
    }
#define BLOB(value, length)                                                                        \
    {                                                                                              \
        SQLITE_BLOB, .bytes = (value), .size = (length)                                            \
    }

/* Runs a statement, whose text must be a constant, up to its first row. NULL if there is none.
 * The row is valid until the statement is run again, or database_check. */
#define SQL(results, sql, ...)                                                                     \
    database_run(results, sql, (const Value[]){__VA_ARGS__ __VA_OPT__(, ){0}})
sqlite3_stmt *database_run(Results *results, const char *sql, const Value *values);
sqlite3_stmt *database_next(Results *results, sqlite3_stmt *row);
/* The first column of the row; 0 if there is no row. */
int64_t row_integer(sqlite3_stmt *row);
char *row_text(sqlite3_stmt *row, int column);

void database_execute(Results *results, const char *script);
/* Waits for the file until a signal comes. */
void database_begin(Results *results);
/* False if another program has the file locked. */
bool database_try_begin(Results *results);
/* Replaces the contents of a schema of another connection. */
void database_copy(Results *from, sqlite3 *to, const char *schema);
/* Lets go of the file, and works on a temporary copy from now on. */
void database_go_private(Results *results);
/* Lets go of their rows and locks. */
void database_end_statements(Results *results);
/* Commits, or rolls back after an error, and returns that. */
bool database_check(Results *results, GError **error);
void database_fail(Results *results, const char *reason);

/* Gives a blank file its schema, brings an older format up to date, and refuses all else. A file
 * that is opened only for reading stays as it is: its private copy is migrated. */
bool database_settle_format(Results *results, ResultsMode mode, GError **error);

/* Within a transaction. */
/* The operations, and the file unless it is large. */
int64_t store_trace(Results *results, const Trace *trace);
void store_trace_file(Results *results, int64_t id, const Trace *trace);
/* NULL if the results do not hold it. */
GBytes *load_trace_file(Results *results, int64_t id);
