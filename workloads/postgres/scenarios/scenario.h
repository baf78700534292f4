/* What a server is put through. Scenarios use SQL and stalls only, and assume nothing about the
 * order of a build's system calls. */
#pragma once

#include "workloads/postgres/player.h"

/* What happened, by the trace. */
typedef struct {
    unsigned removed, recycled, preallocated, commits_into_recycled, pages_overwritten;
    unsigned checkpointer_wal_syncs, other_wal_syncs;
} Tally;

Tally tally_trace(const Trace *trace);

/* What the recorded directory is. */
typedef enum {
    ROLE_PRIMARY,
    ROLE_STANDBY, /* a synchronous one */
    ROLE_ARCHIVE, /* a backup, beside which pg_receivewal keeps the WAL */
    ROLE_BACKUP,  /* empty, until pg_basebackup fills it */
} RecordedRole;

typedef struct {
    const char *name, *group;
    RecordedRole role;
    bool has_volumes; /* pg_wal is a link, and beside the data directory is an empty one, "space" */
    bool begins_as_backup; /* of its primary, and not as a copy of the same files */
    bool has_idle_writers; /* so nothing flushes the WAL but those who must */
    const char *const *settings;
    /* One of these two drives it; with neither, the user's script does. */
    void (*drive)(Driver *driver);
    const char *sql;
    /* What did not happen, or NULL if the scenario reached its situation. May be NULL. */
    const char *(*shortfall)(const Tally *tally);
} Scenario;

/* Adds the scenario of this name, or those of this group, or for "all" all but the script. */
bool scenarios_choose(GPtrArray *chosen, const char *name, GError **error);

/* Gives a new cluster what all scenarios start from. */
bool scenarios_prepare(Cluster *cluster, GError **error);

/* Works on copies of the cluster. `options` gives the faults and whether to note stacks. */
Trace *scenario_record(const Scenario *scenario, const Cluster *cluster, const Script *script,
                       RecordingOptions options, GError **error);
