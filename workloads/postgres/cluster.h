/* A throwaway PostgreSQL cluster and its server, which listens on a unix socket only. */
#pragma once

#include <libpq-fe.h>

#include "crashgen/check/postgres_build.h"
#include "fs/record/workload.h"
#include "util/scratch.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef struct {
    char *bindir, *home, *data, *log;
    ServerUser user;
    char **settings; /* the user's, as name=value */
    Workload *server;
} Cluster;

/* Runs initdb in a new subdirectory of `scratch`. */
Cluster *cluster_new(const Scratch *scratch, const char *name, const char *bindir,
                     uint64_t segment_size, char **settings, GError **error);
void cluster_free(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* Makes the stopped cluster go on in the segment of this name. */
bool cluster_skip_wal_to(Cluster *cluster, const char *segment, GError **error);

/* `recording` may be NULL. The user's settings override `settings`, which ends in NULL. */
bool cluster_start(Cluster *cluster, Recording *recording, const char *const *settings,
                   GError **error);
void cluster_stop(Cluster *cluster);

/* Waits for the server to accept it. */
PGconn *cluster_connect(const Cluster *cluster, GError **error);

/* `value`, unless NULL, gets the first value of the result, or an empty string. */
bool sql_run(PGconn *connection, const char *sql, char **value, GError **error);
/* Waits for the end of what was sent with PQsendQuery. */
bool sql_finish(PGconn *connection, char **value, GError **error);
