/* A client that drives a server, and acknowledges what it is promised, as postgres/promises.h lays
 * down. Errors are sticky: after the first, calls do nothing. */
#pragma once

#include "crashgen/postgres/promises.h"
#include "workloads/postgres/observer.h"

typedef struct {
    Cluster *recorded;
    Cluster *served;      /* to the client: the same, or its primary */
    Recording *recording; /* NULL while it only prepares a cluster */
    GArray *faults;
    bool expects_errors;    /* operations are made to fail, so the server may refuse or restart */
    char *database;         /* the client's; NULL for postgres */
    PGconn *client, *admin; /* the second is to the recorded server */
    Observer observer;
    bool is_async; /* the client has synchronous_commit off */
    unsigned steps, rows;
    GError *error;
} Driver;

/* Connects, and acknowledges the cluster as it is. */
void driver_begin(Driver *driver, StepKind kind);
/* Connections come back as they are needed. */
void driver_disconnect(Driver *driver);
void driver_clear(Driver *driver);

/* As the client. The result is the first value, or "" after an error. */
char *driver_ask(Driver *driver, const char *sql);
bool driver_ask_whether(Driver *driver, const char *sql);
/* The same, for a statement that promises nothing. */
void driver_do(Driver *driver, const char *sql);
/* Until the query is true on the recorded server, or for driver_await_served on the client's. */
void driver_await(Driver *driver, const char *sql);
void driver_await_served(Driver *driver, const char *sql);

typedef struct {
    const char *sql;
    CopyInput input;
    bool has_checkpoints_inside; /* one after each of the first relation files that it makes */
} Statement;

/* Runs it, and acknowledges what it has committed. Its own failure goes to `failure`. */
PGresult *driver_execute(Driver *driver, Statement statement, GError **failure);
/* Acknowledges the facts that have changed. */
void driver_acknowledge(Driver *driver, StepKind kind);
/* From now on the query is true after any crash. */
void driver_promise(Driver *driver, const char *query);

/* Commits one more row to the ledger, which nothing reads before a recovery. */
void driver_insert(Driver *driver);
/* As many clients do, all at once. */
void driver_insert_together(Driver *driver, unsigned clients, unsigned rounds);

/* On the recorded server. */
void driver_begin_checkpoint(Driver *driver);
bool driver_is_checkpointing(Driver *driver);
void driver_end_checkpoint(Driver *driver);
void driver_checkpoint(Driver *driver);
/* Kills the server, and starts it again. */
void driver_restart(Driver *driver);

/* Adds a stall, as for --stall, until driver_release. */
void driver_stall(Driver *driver, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool driver_holds_any(const Driver *driver);
/* Lets go of those that are held, and takes away the last stalls. */
void driver_release(Driver *driver, guint stall_count);
