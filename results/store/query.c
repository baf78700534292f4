/* The user's own SQL, which may only read.
 *
 * A statement that is under way locks writers out, and printing can wait on a pager for ever. So
 * nothing is printed while the file is locked: a small answer is read whole first, and any other
 * comes from a private copy. */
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
    error_set(error, 0,
              "%s (the views are campaigns, outcomes, findings, triage, operations and lost)",
              problem);
    return NULL;
}

/* What may be spent on an answer while the file is locked. */
enum {
    HELD_BYTES = 16 << 20,
    CELL_OVERHEAD = 64,
    HELD_TIME = G_TIME_SPAN_SECOND,
    STEPS_PER_LOOK = 10 * 1000
};

static int is_past(void *deadline)
{
    return g_get_monotonic_time() > *(const int64_t *)deadline;
}

/* All the cells, row by row. NULL if they are too many, or too slow to come. */
static GPtrArray *read_whole(Results *results, sqlite3_stmt *statement)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)sqlite3_value_free);
    int64_t deadline = g_get_monotonic_time() + HELD_TIME;
    sqlite3_progress_handler(results->sqlite, STEPS_PER_LOOK, is_past, &deadline);
    int status = sqlite3_step(statement);
    for (size_t bytes = 0; status == SQLITE_ROW && bytes < HELD_BYTES;
         status = sqlite3_step(statement))
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            g_ptr_array_add(cells, sqlite3_value_dup(sqlite3_column_value(statement, i)));
            bytes += CELL_OVERHEAD + (size_t)sqlite3_column_bytes(statement, i);
        }
    if (status != SQLITE_DONE && status != SQLITE_ROW && status != SQLITE_INTERRUPT)
        database_fail(results, sqlite3_errmsg(results->sqlite));
    sqlite3_progress_handler(results->sqlite, 0, NULL, NULL);
    sqlite3_reset(statement);
    return status == SQLITE_DONE ? g_steal_pointer(&cells) : NULL;
}

typedef struct {
    Format format;
    bool is_further; /* set off by a blank line, or left out if it has no rows */
    Table *table;    /* NULL until it is begun */
    uint64_t rows;
} Printer;

static void begin_table(Printer *printer, sqlite3_stmt *statement)
{
    const int count = sqlite3_column_count(statement);
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (int i = 0; i < count; i++)
        names[i] = sqlite3_column_name(statement, i);
    if (printer->is_further)
        putchar('\n');
    printer->table = table_new(printer->format, names);
}

static void add_cell(Table *table, sqlite3_value *cell)
{
    const int type = sqlite3_value_type(cell);
    if (type == SQLITE_NULL) {
        table_null(table);
    } else if (type == SQLITE_INTEGER) {
        table_integer(table, sqlite3_value_int64(cell));
    } else if (type == SQLITE_FLOAT) {
        table_real(table, sqlite3_value_double(cell), -1);
    } else {
        const char *bytes = sqlite3_value_blob(cell);
        table_bytes(table, bytes ?: "", (size_t)sqlite3_value_bytes(cell));
    }
}

static void print_held(Printer *printer, sqlite3_stmt *statement, const GPtrArray *cells)
{
    if (cells->len || !printer->is_further)
        begin_table(printer, statement);
    for (guint i = 0; i < cells->len; i++)
        add_cell(printer->table, cells->pdata[i]);
    printer->rows = cells->len / (guint)sqlite3_column_count(statement);
}

static void print_as_they_come(Printer *printer, Results *results, sqlite3_stmt *statement)
{
    sqlite3_stmt *row = database_next(results, statement);
    if (row || (!printer->is_further && !results->error))
        begin_table(printer, statement);
    for (; row && !ferror(stdout); row = database_next(results, row), printer->rows++)
        for (int i = 0; i < sqlite3_column_count(row); i++)
            add_cell(printer->table, sqlite3_column_value(row, i));
}

bool results_print(Results *results, const char *sql, Format format, uint64_t *rows, GError **error)
{
    Printer printer = {.format = format, .is_further = rows != NULL};
    sqlite3_set_authorizer(results->sqlite, allow_reading, NULL);
    g_autoptr(sqlite3_stmt) statement = prepare_reading(results, sql, error);
    g_autoptr(GPtrArray) cells = statement ? read_whole(results, statement) : NULL;
    if (cells) {
        print_held(&printer, statement, cells);
    } else if (statement && !results->error) {
        g_clear_pointer(&statement, sqlite3_finalize);
        database_go_private(results);
        sqlite3_set_authorizer(results->sqlite, allow_reading, NULL);
        if (!database_check(results, error))
            return false;
        statement = prepare_reading(results, sql, error);
        if (statement)
            print_as_they_come(&printer, results, statement);
    }
    g_clear_pointer(&printer.table, table_end);
    if (rows)
        *rows = printer.rows;
    sqlite3_set_authorizer(results->sqlite, NULL, NULL);
    return statement && database_check(results, error);
}
