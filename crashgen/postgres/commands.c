#include "crashgen/postgres/commands.h"

#include "crashgen/postgres/build.h"
#include "util/embed.h"

EMBED_TEXT(soundness_sql, "crashgen/postgres/soundness.sql");

/* Rows that reached the disk ahead of their WAL show only once their transaction's ID is reused. */
static const char reuse_ids_sql[] =
    "DO $$ BEGIN FOR i IN 1..16 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$;\n";

static const char format_1_sql[] =
    "DO $$ BEGIN RAISE INFO 'started'; PERFORM powercut.check_indexes(); "
    "RAISE INFO 'fact database postgres=%', powercut.fingerprint(); END $$;\n";

#define SETTINGS                                                                                   \
    "-D \"$POWERCUT_DIR\" -c jit=off -c shared_buffers=4MB -c max_connections=8 "                  \
    "-c archive_mode=off -c wal_recycle=off -c wal_init_zero=off -c hot_standby=off "              \
    "-c synchronous_standby_names= -c logging_collector=off -c log_line_prefix= "                  \
    "-c log_checkpoints=off -c log_destination=stderr -c log_error_verbosity=terse "               \
    "-c log_min_error_statement=panic -c lc_messages=C -c maintenance_work_mem=1MB "               \
    "-c default_transaction_read_only=off -c statement_timeout=0 -c exit_on_error=off "

/* As an administrator would. A standby has lost its primary, so it ends its recovery. */
#define MAKE_STARTABLE                                                                             \
    "rm -f postmaster.pid; [ ! -e standby.signal ] || mv standby.signal recovery.signal\n"

#define ASK_SINGLE                                                                                 \
    "ask() { printf %s \"$2\" | $as \"$bin/postgres\" --single -j " SETTINGS                       \
    "-c log_min_messages=info -c fsync=$fsync \"$1\" 2>&1 >/dev/null; }\n"

/* Each defines `ask DATABASE SQL`. The socket is an abstract one, in a network of its own. */
static const char *const starts[] = {
    [START_SINGLE] = "fsync=off\n" ASK_SINGLE,
    [START_RECORDED] = "fsync=on\n" MAKE_STARTABLE ASK_SINGLE,
    [START_NORMAL] =
        "$as \"$bin/postgres\" " SETTINGS "-c log_min_messages=log -c fsync=off -c autovacuum=off "
        "-h '' -p 5432 -k @powercut & server=$!\n"
        "until grep -qs ^ready postmaster.pid; do kill -0 $server 2>&- || exit 1; sleep 0.01; "
        "done\n"
        "trap 'kill -QUIT $server; wait' EXIT\n"
        "ask() { printf %s \"$2\" | env -i LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" "
        "PGDATABASE=\"$1\" \"$bin/psql\" -Xq -v VERBOSITY=terse "
        "-h @powercut -p 5432 -U postgres 2>&1; }\n",
};

static void assign(GString *command, const char *name, const char *value)
{
    g_autofree char *quoted = g_shell_quote(value);
    g_string_append_printf(command, "%s=%s\n", name, quoted);
}

static char *main_sql(const PostgresPromises *promises, const char *per_database)
{
    if (promises->is_format_1)
        return g_strdup(format_1_sql);
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "%s\n%s\n%s\n", postgres_cluster_sql, reuse_ids_sql, per_database);
    /* Only a prepared transaction can hold a lock here, and it would hold it for ever. */
    for (guint i = 0; i < promises->invariants->len; i++) {
        const char *query = promises->invariants->pdata[i];
        g_autofree char *encoded = g_base64_encode((const guchar *)query, strlen(query));
        g_string_append_printf(
            sql,
            "DO $$ DECLARE holds boolean; BEGIN PERFORM set_config('lock_timeout', '100ms', true); "
            "EXECUTE convert_from(decode('%s', 'base64'), 'UTF8') INTO holds; "
            "IF holds IS NOT TRUE THEN RAISE 'it is not true'; END IF; "
            "EXCEPTION WHEN lock_not_available THEN NULL; WHEN OTHERS THEN "
            "RAISE INFO 'broken %u=%%', translate(SQLERRM, E'=\\n', '  '); END $$;\n\n",
            encoded, i);
    }
    return g_string_free(sql, false);
}

char *postgres_recovery_command(const char *bindir, const PostgresPromises *promises,
                                StartKind start)
{
    const ServerUser user = server_user();
    g_autofree char *as_user =
        g_strdup_printf("setpriv --reuid %u --regid %u --clear-groups", user.uid, user.gid);
    g_autofree char *per_database = g_strconcat(postgres_database_sql, "\n", soundness_sql, NULL);
    g_autofree char *sql = main_sql(promises, per_database);
    GString *command = g_string_new("cd \"$POWERCUT_DIR\"\n");
    assign(command, "as", geteuid() == 0 ? as_user : "");
    assign(command, "bin", bindir);
    assign(command, "main", sql);
    assign(command, "each", per_database);
    g_string_append(command, starts[start]);
    g_string_append(command,
                    "said=$(ask postgres \"$main\"); status=$?; printf '%s\\n' \"$said\"\n");
    for (guint i = 0; i < promises->databases->len; i++) {
        if (strcmp(promises->databases->pdata[i], "postgres") == 0)
            continue;
        assign(command, "name", promises->databases->pdata[i]);
        g_string_append(command, "case $said in *\"listed $name\n\"*) "
                                 "ask \"$name\" \"$each\" || status=$?;; esac\n");
    }
    if (start == START_NORMAL) /* a single-user server ends in one */
        g_string_append(command, "ask postgres CHECKPOINT\n");
    return g_string_free(g_string_append(command, "exit $status"), false);
}
