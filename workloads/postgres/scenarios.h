/* What a server is put through. Scenarios use SQL and stalls only, and assume nothing about the
 * order of a build's system calls. */
#pragma once

#include "workloads/postgres/driver.h"

/* What happened, by the trace. */
typedef struct {
    unsigned removed, recycled, commits_into_recycled, pages_overwritten;
    unsigned checkpointer_wal_syncs, other_wal_syncs;
} Tally;

Tally tally_trace(const Trace *trace);

typedef struct {
    const char *name;
    const char *const *settings;
    void (*drive)(Driver *driver);
    /* What did not happen, or NULL if the scenario reached its situation. */
    const char *(*shortfall)(const Tally *tally);
} Scenario;

/* Ended by one with no name. */
extern const Scenario scenarios[];

const Scenario *scenario_named(const char *name, GError **error);

/* Creates the tables, which must exist before a recording: PostgreSQL never syncs the name of a new
 * relation's file. `script` may be NULL. */
bool scenarios_prepare(Cluster *cluster, const Script *script, GError **error);

/* Leaves the cluster as it was. `options` gives the faults and whether to note stacks. */
Trace *scenario_record(const Scenario *scenario, Cluster *cluster, const Script *script,
                       RecordingOptions options, GError **error);
