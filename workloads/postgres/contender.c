/* A real build in the cleanup benchmark. The old segments are laid in pg_wal from outside, under
 * names below the server's own, and what is timed is a whole CHECKPOINT with nothing else to do. */
#include <fcntl.h>

#include "crashgen/check/wal_promises.h"
#include "workloads/postgres/cluster.h"
#include "workloads/wal/cleanup_bench.h"
#include "workloads/wal/wal.h"

typedef struct {
    Contender contender;
    Cluster *cluster;
    PGconn *connection;
    uint64_t segment_size;
} BuildContender;

/* Removes the segments that an earlier run recycled, and hands the rest to the server. */
static bool tidy_wal(const BuildContender *self, Fd wal, const char *current)
{
    g_autoptr(GPtrArray) names = file_list(wal);
    bool ok = names != NULL;
    for (guint i = 0; ok && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (wal_is_segment_name(name))
            ok = (strcmp(name, current) > 0 ? unlinkat(wal, name, 0)
                                            : fchownat(wal, name, self->cluster->user.uid,
                                                       self->cluster->user.gid, 0)) == 0;
    }
    return ok && syncfs(wal) == 0;
}

static bool clean_up(Contender *contender, uint64_t files, double *milliseconds, GError **error)
{
    const BuildContender *self = (BuildContender *)contender;
    g_autofree char *path = g_build_filename(self->cluster->data, "pg_wal", NULL);
    g_auto(Fd) wal = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *current = NULL;
    if (!sql_run(self->connection, "SELECT pg_walfile_name(pg_current_wal_insert_lsn())", &current,
                 error) ||
        !wal_populate(wal, self->segment_size, files, error))
        return false;
    if (!tidy_wal(self, wal, current))
        return fail_errno(error, "cannot prepare %s", path);
    const int64_t started = g_get_monotonic_time();
    if (!sql_run(self->connection, "CHECKPOINT", NULL, error))
        return false;
    *milliseconds = (double)(g_get_monotonic_time() - started) / G_TIME_SPAN_MILLISECOND;
    return faccessat(wal, wal_name(self->segment_size, "", files, "").text, F_OK, 0) != 0 ||
           fail(error, "the checkpoint of %s did not clean up the old segments", contender->name);
}

static void build_contender_free(Contender *contender)
{
    BuildContender *self = (BuildContender *)contender;
    g_clear_pointer(&self->connection, PQfinish);
    g_clear_pointer(&self->cluster, cluster_free);
    g_free(self);
}

Contender *build_contender_new(const char *bindir, const Scratch *scratch, guint index,
                               uint64_t segment_size, char **settings, GError **error)
{
    /* Room to recycle them all, should the user turn that on. */
    static const char *const defaults[] = {"wal_recycle=off", "min_wal_size=1TB",
                                           "max_wal_size=1TB", NULL};
    g_autofree char *resolved = postgres_find_bindir(bindir, error);
    g_autofree char *name = g_strdup_printf("%u", index);
    BuildContender *self = g_new(BuildContender, 1);
    *self =
        (BuildContender){{bindir, clean_up, build_contender_free}, .segment_size = segment_size};
    if (resolved &&
        (self->cluster = cluster_new(scratch, name, resolved, segment_size, settings, error)) &&
        cluster_run(
            self->cluster, NULL,
            WORDS("pg_resetwal", "-l", wal_name(segment_size, "", MAX_BENCH_FILES + 1, "").text),
            error) &&
        cluster_start(self->cluster, NULL, defaults, error) &&
        (self->connection = cluster_connect(self->cluster, "postgres", error)))
        return &self->contender;
    build_contender_free(&self->contender);
    return NULL;
}
