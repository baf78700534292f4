#include "results/store/database.h"

#include <sys/stat.h>

#include "util/interrupt.h"
#include "util/text.h"

/* In microseconds. A writer that waits keeps new readers out, so it waits in short attempts. */
enum { NAP = 2000, BRIEF_ATTEMPT = 20 * 1000, ATTEMPT = 200 * 1000, SILENT_WAIT = 1000 * 1000 };

void database_fail(Results *results, const char *reason)
{
    if (!results->error)
        error_set(&results->error, 0, "%s: %s", results->path, reason);
}

void database_execute(Results *results, const char *script)
{
    if (!results->error && sqlite3_exec(results->sqlite, script, NULL, NULL, NULL) != SQLITE_OK)
        database_fail(results, sqlite3_errmsg(results->sqlite));
}

static int bind(sqlite3_stmt *statement, int index, const Value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, index, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->bytes, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

sqlite3_stmt *database_next(Results *results, sqlite3_stmt *row)
{
    const int status = results->error ? SQLITE_DONE : sqlite3_step(row);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        database_fail(results, sqlite3_errmsg(results->sqlite));
    return status == SQLITE_ROW ? row : NULL;
}

sqlite3_stmt *database_run(Results *results, const char *sql, const Value *values)
{
    if (results->error)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(results->statements, sql);
    int status = SQLITE_OK;
    if (statement)
        sqlite3_reset(statement);
    else if ((status = sqlite3_prepare_v2(results->sqlite, sql, -1, &statement, NULL)) == SQLITE_OK)
        g_hash_table_insert(results->statements, (void *)sql, statement);
    for (int i = 0; status == SQLITE_OK && values[i].type; i++)
        status = bind(statement, i + 1, &values[i]);
    if (status != SQLITE_OK)
        database_fail(results, sqlite3_errmsg(results->sqlite));
    return database_next(results, statement);
}

int64_t row_integer(sqlite3_stmt *row)
{
    return row ? sqlite3_column_int64(row, 0) : 0;
}

char *row_text(sqlite3_stmt *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

/* A signal ends the wait, but not at once: an interrupted campaign still has outcomes to save. */
static bool keeps_waiting(Results *results, int64_t since)
{
    if (g_get_monotonic_time() - since < SILENT_WAIT)
        return true;
    if (interrupt_signal())
        return false;
    if (!results->has_announced_wait)
        note("waiting for another program that has %s locked", results->path);
    results->has_announced_wait = true;
    return true;
}

static int wait_for_lock(void *context, int tries)
{
    Results *results = context;
    if (tries == 0)
        results->waits_since = g_get_monotonic_time();
    g_usleep(NAP);
    return results->attempt ? g_get_monotonic_time() - results->waits_since < results->attempt
                            : keeps_waiting(results, results->waits_since);
}

/* Exclusive from the start, so that no reader can hold up the commit. False if it is locked. */
static bool attempt_begin(Results *results, GTimeSpan attempt)
{
    results->attempt = attempt;
    const int status = results->error
                           ? SQLITE_OK
                           : sqlite3_exec(results->sqlite, "BEGIN EXCLUSIVE", NULL, NULL, NULL);
    results->attempt = 0;
    if (status != SQLITE_OK && status != SQLITE_BUSY)
        database_fail(results, sqlite3_errmsg(results->sqlite));
    return status != SQLITE_BUSY;
}

bool database_try_begin(Results *results)
{
    return attempt_begin(results, BRIEF_ATTEMPT);
}

void database_begin(Results *results)
{
    for (const int64_t since = g_get_monotonic_time(); !attempt_begin(results, ATTEMPT);
         g_usleep(BRIEF_ATTEMPT))
        if (!keeps_waiting(results, since))
            database_fail(results, "interrupted while another program had it locked");
}

void database_copy(Results *from, sqlite3 *to, const char *schema)
{
    if (from->error)
        return;
    sqlite3_backup *backup = sqlite3_backup_init(to, schema, from->sqlite, "main");
    const int status = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(to);
    sqlite3_backup_finish(backup);
    if (status != SQLITE_DONE)
        error_set(&from->error, 0, "cannot make a temporary copy of %s: %s", from->path,
                  sqlite3_errstr(status));
}

static void distrust_contents(sqlite3 *sqlite)
{
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
}

void database_go_private(Results *results)
{
    sqlite3 *copy = NULL;
    if (sqlite3_open("", &copy) != SQLITE_OK) /* a temporary file with no name */
        database_fail(results, "cannot make a temporary copy");
    database_copy(results, copy, "main");
    g_hash_table_remove_all(results->statements);
    sqlite3_close(results->sqlite);
    results->sqlite = copy;
    distrust_contents(copy);
}

void database_end_statements(Results *results)
{
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(results->sqlite, each));)
        sqlite3_reset(each);
}

bool database_check(Results *results, GError **error)
{
    database_end_statements(results);
    if (!sqlite3_get_autocommit(results->sqlite))
        database_execute(results, "COMMIT");
    if (!results->error)
        return true;
    sqlite3_exec(results->sqlite, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&results->error));
    return false;
}

static bool connect(Results *results, ResultsMode mode, GError **error)
{
    struct stat status;
    if (stat(results->path, &status) != 0) {
        if (mode == RESULTS_EXISTING)
            return fail_errno(error, "no results in %s (run a campaign, or give --db)",
                              results->path);
    } else if (!S_ISREG(status.st_mode) || status.st_size == 1) { /* SQLite takes that for empty */
        return fail(error, "%s is not a powercut results file", results->path);
    }
    /* Absolute, so that it is never taken for a URI or for ":memory:". Readers open it for
     * writing too if they may, to roll back what a killed campaign left. */
    g_autofree char *path = path_resolve(results->path);
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                      (mode == RESULTS_CREATE ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(path, &results->sqlite, flags, NULL) != SQLITE_OK)
        return fail(error, "%s: %s", results->path, sqlite3_errmsg(results->sqlite));
    sqlite3_busy_handler(results->sqlite, wait_for_lock, results);
    distrust_contents(results->sqlite);
    /* A rollback journal leaves one file to send. Only EXTRA makes its removal durable. */
    database_execute(results, "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -8192");
    return true;
}

Results *results_open(const char *path, ResultsMode mode, GError **error)
{
    g_autoptr(Results) results = g_new0(Results, 1);
    results->path = g_strdup(path);
    results->statements =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)(void *)sqlite3_finalize);

    return connect(results, mode, error) && database_settle_format(results, mode, error)
               ? g_steal_pointer(&results)
               : NULL;
}

void results_close(Results *results)
{

    g_hash_table_unref(results->statements);
    sqlite3_close(results->sqlite);
    g_clear_error(&results->error);
    g_free(results->path);
    g_free(results);
}

const char *results_path(const Results *results)
{
    return results->path;
}

char *results_db_option(const char *path)
{
    g_autofree char *word = text_shell_word(path);
    g_autofree char *shown = text_escape(word, -1, ESCAPE_ONE_LINE);
    return strcmp(path, RESULTS_DEFAULT_PATH) == 0 ? g_strdup("")
                                                   : g_strconcat(" --db ", shown, NULL);
}
