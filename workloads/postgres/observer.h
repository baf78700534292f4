/* Learns the facts of a running cluster, on connections of its own. */
#pragma once

#include "workloads/postgres/cluster.h"

typedef struct {
    bool reads_template; /* template1 costs every recovery a process, and is mostly left alone */
    bool is_promoted;    /* the recorded server is no standby */
    /* Private. */
    PGconn *connection;
    GHashTable *facts;
} Observer;

/* The facts that have changed since the last call, each after a tab. */
char *observer_look(Observer *observer, const Cluster *cluster, GError **error);
/* In the database postgres. */
bool observer_finds_true(Observer *observer, const char *query, GError **error);
void observer_disconnect(Observer *observer);
void observer_clear(Observer *observer);
