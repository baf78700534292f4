/* The format of the results file, and the migrations to it. */
#include "results/store/database.h"
#include "util/embed.h"

EMBED_TEXT(schema_sql, "results/store/schema.sql");
EMBED_TEXT(from_format_1_sql, "results/store/from_format_1.sql");

enum { APPLICATION_ID = 0x70637574 /* "pcut" */, FORMAT_VERSION = 2 };

typedef enum { FILE_BLANK, FILE_OLDER, FILE_CURRENT, FILE_NEWER, FILE_FOREIGN } FileKind;

static FileKind kind_of_file(Results *results)
{
    const bool is_empty = !row_integer(SQL(results, "SELECT count(*) FROM sqlite_schema"));
    const int64_t application = row_integer(SQL(results, "PRAGMA application_id"));
    const int64_t version = row_integer(SQL(results, "PRAGMA user_version"));
    database_end_statements(results);
    if (application != APPLICATION_ID || version < 1)
        return is_empty && !application ? FILE_BLANK : FILE_FOREIGN;
    if (version == FORMAT_VERSION)
        return FILE_CURRENT;
    return version < FORMAT_VERSION ? FILE_OLDER : FILE_NEWER;
}

/* In a file from elsewhere, one of our views could have been made to run for ever. */
static void check_schema(Results *results)
{
    sqlite3 *pristine = NULL;
    sqlite3_stmt *each = NULL;
    if (sqlite3_open(":memory:", &pristine) != SQLITE_OK ||
        sqlite3_exec(pristine, schema_sql, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(pristine, "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL", -1,
                           &each, NULL) != SQLITE_OK)
        database_fail(results, sqlite3_errmsg(pristine));
    while (each && sqlite3_step(each) == SQLITE_ROW) {
        g_autofree char *expected = row_text(each, 0);
        if (!SQL(results, "SELECT 1 FROM sqlite_schema WHERE sql = ?", TEXT(expected)))
            database_fail(results, "damaged: its tables or views have been changed");
    }
    sqlite3_finalize(each);
    sqlite3_close(pristine);
}

/* A crash during the call leaves the file as it was. */
static void bring_up_to_date(Results *results)
{
    database_begin(results);
    const FileKind kind = kind_of_file(results); /* again, now that no other process can write */
    if (kind != FILE_BLANK && kind != FILE_OLDER)
        return;
    g_autoptr(GString) script = g_string_new(kind == FILE_BLANK ? schema_sql : from_format_1_sql);
    g_string_replace(script, "-- [schema.sql]", schema_sql, 1);
    g_string_append_printf(script, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                           APPLICATION_ID, FORMAT_VERSION);
    database_execute(results, script->str);
}

bool database_settle_format(Results *results, ResultsMode mode, GError **error)
{
    FileKind kind = kind_of_file(results);
    if (kind == FILE_OLDER && mode == RESULTS_EXISTING)
        database_go_private(results);
    if (kind == FILE_OLDER || (kind == FILE_BLANK && mode == RESULTS_CREATE)) {
        bring_up_to_date(results);
        kind = kind_of_file(results);
    }
    if (kind == FILE_CURRENT)
        check_schema(results);
    const int64_t version = row_integer(SQL(results, "PRAGMA user_version"));
    if (!database_check(results, error))
        return false;
    if (kind == FILE_NEWER)
        return fail(error,
                    "%s: results format %" G_GINT64_FORMAT
                    " is newer than this powercut, which reads format %d",
                    results->path, version, FORMAT_VERSION);
    return kind == FILE_CURRENT || fail(error, "%s is not a powercut results file", results->path);
}
