/* A client that drives a server under recording, and acknowledges each commit.
 *
 * An ack is "commit N ROWS:HASH", with the fingerprint of the database after that commit. Commit 0
 * is the database at the start. Errors are sticky: after the first, calls do nothing. */
#pragma once

#include "workloads/postgres/cluster.h"
#include "workloads/postgres/script.h"

typedef struct {
    Cluster *cluster;
    Recording *recording;
    const Script *script;
    GArray *faults;
    bool expects_errors; /* operations are made to fail, so the server may refuse or restart */
    PGconn *client, *admin;
    Fd acks;
    unsigned commits, rows;
    GError *error;
} Driver;

void driver_connect(Driver *driver);
void driver_disconnect(Driver *driver);

/* As the client. The result is the first value, or "" after an error. */
char *driver_ask(Driver *driver, const char *sql);
bool driver_ask_whether(Driver *driver, const char *sql);
/* Until the query is true. */
void driver_await(Driver *driver, const char *sql);

/* Runs the SQL, and acknowledges if that leaves no transaction open. */
void driver_commit(Driver *driver, const char *sql);
/* Commits one more row. */
void driver_insert(Driver *driver);

/* On a second connection. */
void driver_begin_checkpoint(Driver *driver);
bool driver_is_checkpointing(Driver *driver);
void driver_end_checkpoint(Driver *driver);

/* Adds a stall, as for --stall, until driver_release. */
void driver_stall(Driver *driver, const char *format, ...) G_GNUC_PRINTF(2, 3);
void driver_release(Driver *driver, guint stall_count);
