/* A throwaway PostgreSQL cluster and its server, which listens on a unix socket only. */
#pragma once

#include "crashgen/postgres/build.h"
#include "fs/record/workload.h"
#include "util/scratch.h"
#include "workloads/postgres/sql.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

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

typedef enum { COPY_ALL, COPY_NOTHING /* an empty data directory */ } ClusterCopy;

/* Of a stopped one. */
Cluster *cluster_copy(const Cluster *original, const Scratch *scratch, const char *name,
                      ClusterCopy extent, GError **error);

/* These add to a file in the data directory, which need not exist. */
bool cluster_append(const Cluster *cluster, const char *name, const char *text, GError **error);
bool cluster_configure(const Cluster *cluster, const char *name, const char *const *settings,
                       GError **error);

/* Runs a program of the build, with -D and the data directory before its other words. Here and
 * below, `recording` may be NULL. */
bool cluster_run(Cluster *cluster, Recording *recording, const char *const *words, GError **error);
/* The same, but it goes on as the cluster's server. */
bool cluster_launch(Cluster *cluster, Recording *recording, const char *const *words,
                    GError **error);

/* The user's settings override `settings`, which ends in NULL. */
bool cluster_start(Cluster *cluster, Recording *recording, const char *const *settings,
                   GError **error);
/* A fast shutdown. */
void cluster_stop(Cluster *cluster);
/* Its processes exit at once, and write nothing more. */
void cluster_kill(Cluster *cluster);

/* Waits for the server to accept it. */
PGconn *cluster_connect(const Cluster *cluster, const char *database, GError **error);
