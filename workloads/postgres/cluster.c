#include "workloads/postgres/cluster.h"

#include <fcntl.h>
#include <inttypes.h>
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

static Workload *launch(Cluster *cluster, Recording *recording, char **command, GError **error)
{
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

static Workload *launch_program(Cluster *cluster, Recording *recording, const char *const *words,
                                GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *path = g_build_filename(cluster->bindir, words[0], NULL);
    g_strv_builder_add_many(builder, path, "-D", cluster->data, NULL);
    g_strv_builder_addv(builder, (const char **)words + 1);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return launch(cluster, recording, command, error);
}

static bool see_through(const Cluster *cluster, Workload *workload, const char *what,
                        GError **error)
{
    return workload && (workload_wait(workload) == 0 || fail_with_log(cluster, what, error));
}

bool cluster_run(Cluster *cluster, Recording *recording, const char *const *words, GError **error)
{
    return see_through(cluster, launch_program(cluster, recording, words, error), words[0], error);
}

bool cluster_launch(Cluster *cluster, Recording *recording, const char *const *words,
                    GError **error)
{
    g_assert(!cluster->server);
    cluster->server = launch_program(cluster, recording, words, error);
    return cluster->server != NULL;
}

bool cluster_append(const Cluster *cluster, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(cluster->data, name, NULL);
    g_auto(Fd) file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return (file_write_at(file, text, strlen(text), 0) &&
            fchown(file, cluster->user.uid, cluster->user.gid) == 0) ||
           fail_errno(error, "cannot write %s", path);
}

bool cluster_configure(const Cluster *cluster, const char *name, const char *const *settings,
                       GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *const *setting = settings; setting && *setting; setting++) {
        const char *equals = strchr(*setting, '=');
        g_autoptr(GString) value = g_string_new(equals + 1);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "'", "''", 0);
        g_string_append_printf(text, "%.*s = '%s'\n", (int)(equals - *setting), *setting,
                               value->str);
    }
    return cluster_append(cluster, name, text->str, error);
}

/* PGHOSTADDR or PGSERVICE would lead the workload to somebody's real server. */
static void forget_pg_variables(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "PG"))
            g_unsetenv(*name);
}

static Cluster *make_home(const Scratch *scratch, const char *name, const char *bindir,
                          char **settings, GError **error)
{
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
    if (chown(home, cluster->user.uid, cluster->user.gid) == 0)
        return g_steal_pointer(&cluster);
    error_set(error, errno, "cannot hand %s to the server's user", home);
    return NULL;
}

Cluster *cluster_new(const Scratch *scratch, const char *name, const char *bindir,
                     uint64_t segment_size, char **settings, GError **error)
{
    forget_pg_variables();
    g_autoptr(Cluster) cluster = make_home(scratch, name, bindir, settings, error);
    g_autofree char *megabytes = g_strdup_printf("--wal-segsize=%" PRIu64, segment_size >> 20);
    const char *const *initdb =
        WORDS("initdb", megabytes, "--data-checksums", "--no-sync", "--username=postgres",
              "--auth=trust", "--locale=C", "--encoding=UTF8");
    const char *const *quiet =
        WORDS("autovacuum=off", "checkpoint_timeout=1d", "shared_buffers=16MB", "jit=off");
    /* In files, so that the recovery of a crash state has them too. */
    const bool ok =
        cluster && cluster_run(cluster, NULL, initdb, error) &&
        cluster_configure(cluster, "postgresql.conf", quiet, error) &&
        cluster_configure(cluster, "postgresql.auto.conf", (const char *const *)settings, error);
    return ok ? g_steal_pointer(&cluster) : NULL;
}

Cluster *cluster_copy(const Cluster *original, const Scratch *scratch, const char *name,
                      ClusterCopy extent, GError **error)
{
    g_autoptr(Cluster) copy = make_home(scratch, name, original->bindir, original->settings, error);
    if (!copy)
        return NULL;
    const char *const *command = extent == COPY_ALL ? WORDS("cp", "-a", original->data, copy->data)
                                                    : WORDS("mkdir", "-m", "700", copy->data);
    return see_through(copy, launch(copy, NULL, (char **)command, error), "a copy", error)
               ? g_steal_pointer(&copy)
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

static void add_settings(GStrvBuilder *arguments, const char *const *settings)
{
    for (const char *const *setting = settings; setting && *setting; setting++)
        g_strv_builder_add_many(arguments, "-c", *setting, NULL);
}

bool cluster_start(Cluster *cluster, Recording *recording, const char *const *settings,
                   GError **error)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add(arguments, "postgres");
    add_settings(arguments, settings);
    add_settings(arguments, (const char *const *)cluster->settings);
    /* Last, so that no setting opens it to the network. The socket's directory is the user's alone.
     */
    g_strv_builder_add_many(arguments, "-h", "", "-p", "5432", "-k", cluster->home, NULL);
    g_auto(GStrv) words = g_strv_builder_end(arguments);
    return cluster_launch(cluster, recording, (const char *const *)words, error);
}

static void end_server(Cluster *cluster, int signal)
{
    if (!cluster->server)
        return;
    workload_signal(cluster->server, signal);
    workload_wait(g_steal_pointer(&cluster->server));
}

void cluster_stop(Cluster *cluster)
{
    end_server(cluster, SIGINT);
}

void cluster_kill(Cluster *cluster)
{
    end_server(cluster, SIGQUIT);
}

static void ignore_notice(void *context, const char *message)
{
}

PGconn *cluster_connect(const Cluster *cluster, const char *database, GError **error)
{
    const char *keys[] = {"host", "port", "user", "dbname", "client_encoding", NULL};
    const char *values[] = {cluster->home, "5432", "postgres", database, "UTF8", NULL};
    const int64_t deadline = g_get_monotonic_time() + CONNECT_PATIENCE;
    bool is_up = false;
    while (!workload_has_ended(cluster->server) && !interrupt_signal() &&
           g_get_monotonic_time() < deadline) {
        g_autoptr(PGconn) connection = PQconnectdbParams(keys, values, false);
        PQsetNoticeProcessor(connection, ignore_notice, NULL);
        if (PQstatus(connection) == CONNECTION_OK)
            return g_steal_pointer(&connection);
        const bool was_up = is_up;
        is_up = PQpingParams(keys, values, false) == PQPING_OK;
        if (was_up && is_up) {
            g_autofree char *refusal = g_strchomp(g_strdup(PQerrorMessage(connection)));
            error_set(error, 0, "%s", refusal);
            return NULL;
        }
        g_usleep(5 * G_TIME_SPAN_MILLISECOND);
    }
    fail_with_log(cluster, "the server", error);
    return NULL;
}
