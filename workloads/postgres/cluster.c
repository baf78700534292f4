#include "workloads/postgres/cluster.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "util/interrupt.h"

enum { CONNECT_PATIENCE = 60 * G_TIME_SPAN_SECOND, LOG_TAIL = 1200 };

static bool fail_with_log(const Cluster *cluster, const char *what, GError **error)
{
    g_autofree char *log = NULL;
    size_t size = 0;
    g_file_get_contents(cluster->log, &log, &size, NULL);
    return fail(error, "%s of %s failed. Its log ends:\n%s", what, cluster->bindir,
                log ? g_strchomp(log + size - MIN(size, (size_t)LOG_TAIL)) : "");
}

static Workload *launch(Cluster *cluster, Recording *recording, const char *program,
                        GStrvBuilder *arguments, GError **error)
{
    g_auto(GStrv) rest = g_strv_builder_end(arguments);
    g_autofree char *path = g_build_filename(cluster->bindir, program, NULL);
    g_strv_builder_add_many(arguments, path, "-D", cluster->data, NULL);
    g_strv_builder_addv(arguments, (const char **)rest);
    g_auto(GStrv) command = g_strv_builder_end(arguments);
    unlink(cluster->log);
    const Program server = {.command = command,
                            .server_log = cluster->log,
                            .uid = cluster->user.uid,
                            .gid = cluster->user.gid};
    Workload *workload = workload_start(recording, server, error);
    if (!workload && geteuid() == 0)
        g_prefix_error(error, "the server runs as user %u, who must be able to read %s: ",
                       cluster->user.uid, cluster->bindir);
    return workload;
}

/* So that the recovery of a crash state has them too. */
static bool store_settings(const Cluster *cluster, GError **error)
{
    g_autofree char *path = g_build_filename(cluster->data, "postgresql.auto.conf", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **setting = cluster->settings; setting && *setting; setting++) {
        const char *equals = strchr(*setting, '=');
        g_autoptr(GString) value = g_string_new(equals + 1);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "'", "''", 0);
        g_string_append_printf(text, "%.*s = '%s'\n", (int)(equals - *setting), *setting,
                               value->str);
    }
    g_auto(Fd) file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return file_write_at(file, text->str, text->len, 0) ||
           fail_errno(error, "cannot write %s", path);
}

/* PGHOSTADDR or PGSERVICE would lead the workload to somebody's real server. */
static void forget_pg_variables(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "PG"))
            g_unsetenv(*name);
}

Cluster *cluster_new(const Scratch *scratch, const char *name, const char *bindir,
                     uint64_t segment_size, char **settings, GError **error)
{
    forget_pg_variables();
    char *home = scratch_subdirectory(scratch, name, error);
    if (!home)
        return NULL;
    g_autoptr(Cluster) cluster = g_new(Cluster, 1);
    *cluster = (Cluster){.bindir = g_strdup(bindir),
                         .home = home,
                         .data = g_build_filename(home, "data", NULL),
                         .log = g_strconcat(home, ".log", NULL),
                         .user = server_user(),
                         .settings = settings};
    if (chown(home, cluster->user.uid, cluster->user.gid) != 0) {
        error_set(error, errno, "cannot hand %s to the server's user", home);
        return NULL;
    }
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autofree char *megabytes = g_strdup_printf("--wal-segsize=%" PRIu64, segment_size >> 20);
    g_strv_builder_add_many(arguments, megabytes, "--data-checksums", "--no-sync",
                            "--username=postgres", "--auth=trust", "--locale=C", "--encoding=UTF8",
                            NULL);
    Workload *initdb = launch(cluster, NULL, "initdb", arguments, error);
    return initdb && (workload_wait(initdb) == 0 || fail_with_log(cluster, "initdb", error)) &&
                   store_settings(cluster, error)
               ? g_steal_pointer(&cluster)
               : NULL;
}

void cluster_free(Cluster *cluster)
{
    cluster_stop(cluster);
    g_free(cluster->bindir);
    g_free(cluster->home);
    g_free(cluster->data);
    g_free(cluster->log);
    g_free(cluster);
}

bool cluster_skip_wal_to(Cluster *cluster, const char *segment, GError **error)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "-l", segment, NULL);
    Workload *reset = launch(cluster, NULL, "pg_resetwal", arguments, error);
    return reset && (workload_wait(reset) == 0 || fail_with_log(cluster, "pg_resetwal", error));
}

static void add_settings(GStrvBuilder *arguments, const char *const *settings)
{
    for (const char *const *setting = settings; setting && *setting; setting++)
        g_strv_builder_add_many(arguments, "-c", *setting, NULL);
}

bool cluster_start(Cluster *cluster, Recording *recording, const char *const *settings,
                   GError **error)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    add_settings(arguments, (const char *[]){"autovacuum=off", "checkpoint_timeout=1d",
                                             "shared_buffers=16MB", "jit=off", NULL});
    add_settings(arguments, settings);
    add_settings(arguments, (const char *const *)cluster->settings);
    /* Last, so that no setting opens it to the network. The socket's directory is the user's alone.
     */
    g_strv_builder_add_many(arguments, "-h", "", "-p", "5432", "-k", cluster->home, NULL);
    cluster->server = launch(cluster, recording, "postgres", arguments, error);
    return cluster->server != NULL;
}

void cluster_stop(Cluster *cluster)
{
    if (!cluster->server)
        return;
    workload_signal(cluster->server, SIGINT); /* a fast shutdown */
    workload_wait(g_steal_pointer(&cluster->server));
}

static void ignore_notice(void *context, const char *message)
{
}

PGconn *cluster_connect(const Cluster *cluster, GError **error)
{
    const char *keys[] = {"host", "port", "user", "dbname", "client_encoding", NULL};
    const char *values[] = {cluster->home, "5432", "postgres", "postgres", "UTF8", NULL};
    const int64_t deadline = g_get_monotonic_time() + CONNECT_PATIENCE;
    while (!workload_has_ended(cluster->server) && !interrupt_signal() &&
           g_get_monotonic_time() < deadline) {
        g_autoptr(PGconn) connection = PQconnectdbParams(keys, values, false);
        PQsetNoticeProcessor(connection, ignore_notice, NULL);
        if (PQstatus(connection) == CONNECTION_OK)
            return g_steal_pointer(&connection);
        g_usleep(5 * G_TIME_SPAN_MILLISECOND);
    }
    fail_with_log(cluster, "the server", error);
    return NULL;
}

bool sql_finish(PGconn *connection, char **value, GError **error)
{
    g_autofree char *complaint = NULL, *first = NULL;
    for (;;) {
        struct pollfd events[] = {{PQsocket(connection), POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
        while (PQconsumeInput(connection) && PQisBusy(connection) && !interrupt_signal())
            poll(events, G_N_ELEMENTS(events), -1);
        if (interrupt_signal())
            return fail(error, "interrupted");
        g_autoptr(PGresult) result = PQgetResult(connection);
        if (!result)
            break;
        const ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
            return fail(error, "COPY from or to the client is not supported");
        if (!complaint && status == PGRES_FATAL_ERROR)
            complaint = g_strchomp(g_strdup(PQresultErrorMessage(result)));
        if (!first && PQntuples(result) && PQnfields(result))
            first = g_strdup(PQgetvalue(result, 0, 0));
    }
    if (complaint)
        return fail(error, "%s", complaint);
    if (value)
        *value = g_strdup(first ?: "");
    return true;
}

bool sql_run(PGconn *connection, const char *sql, char **value, GError **error)
{
    return PQsendQuery(connection, sql) ? sql_finish(connection, value, error)
                                        : fail(error, "%s", PQerrorMessage(connection));
}
