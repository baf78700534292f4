/* The user's own SQL, which may only read. */
#include <stdio.h>

#include "results/store/database.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static int allow_reading(void *context, int action, const char *first, const char *second,
                         const char *database, const char *view)
{
    static const char *const pragmas[] = {"table_info",      "table_xinfo", "table_list",
                                          "integrity_check", "quick_check", NULL};
    if (action == SQLITE_PRAGMA) {
        g_autofree char *name = g_ascii_strdown(first, -1);
        return g_strv_contains(pragmas, name) || !second ? SQLITE_OK : SQLITE_DENY;
    }
    /* Whatever writes is caught as not read-only; these are the ones that count as reading. */
    return action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                   action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

static sqlite3_stmt *prepare_reading(Results *results, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    g_autoptr(sqlite3_stmt) second = NULL;
    int status = sqlite3_prepare_v2(results->sqlite, sql, -1, &statement, &sql);
    if (status == SQLITE_OK)
        status = sqlite3_prepare_v2(results->sqlite, sql, -1, &second, NULL);
    const char *problem = NULL;
    if (status == SQLITE_AUTH || (statement && !sqlite3_stmt_readonly(statement)))
        problem = "a query can only read the results";
    else if (status != SQLITE_OK)
        problem = sqlite3_errmsg(results->sqlite);
    else if (second || !sqlite3_column_count(statement))
        problem = "give one SELECT statement";
    if (!problem)
        return g_steal_pointer(&statement);
    error_set(error, 0, "%s (the views are campaigns, outcomes, findings, operations and lost)",
              problem);
    return NULL;
}

static Table *begin_table(sqlite3_stmt *statement, Format format)
{
    const int count = sqlite3_column_count(statement);
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (int i = 0; i < count; i++)
        names[i] = sqlite3_column_name(statement, i);
    return table_new(format, names);
}

static void add_row(Table *table, sqlite3_stmt *row)
{
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const int type = sqlite3_column_type(row, i);
        if (type == SQLITE_NULL) {
            table_null(table);
        } else if (type == SQLITE_INTEGER) {
            table_integer(table, sqlite3_column_int64(row, i));
        } else if (type == SQLITE_FLOAT) {
            table_real(table, sqlite3_column_double(row, i), -1);
        } else {
            const char *bytes = sqlite3_column_blob(row, i);
            table_bytes(table, bytes ?: "", (size_t)sqlite3_column_bytes(row, i));
        }
    }
}

bool results_print(Results *results, const char *sql, Format format, uint64_t *rows, GError **error)
{
    sqlite3_set_authorizer(results->sqlite, allow_reading, NULL);
    g_autoptr(sqlite3_stmt) statement = prepare_reading(results, sql, error);
    sqlite3_stmt *row = statement ? database_next(results, statement) : NULL;
    uint64_t count = 0;
    if (row || (statement && !rows && !results->error)) {
        if (rows)
            putchar('\n');
        Table *table = begin_table(statement, format);
        for (; row; row = database_next(results, row), count++)
            add_row(table, row);
        table_end(table);
    }
    if (rows)
        *rows = count;
    sqlite3_set_authorizer(results->sqlite, NULL, NULL);
    return statement && database_check(results, error);
}
