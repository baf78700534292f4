/* What the client of a recorded PostgreSQL was promised, and how a recovered cluster measures up.
 *
 * A fact is KEY=VALUE, such as the fingerprint of a database; an empty value means that there is no
 * such thing. The acks are these lines:
 *
 *   STEP N<tab>FACT...  the facts that changed; STEP is one of postgres_step_words, N counts from 0
 *   row ID              this row of the ledger is committed; one with a negative ID never is
 *   always SQL          this query is true from now on
 *
 * A trace of format 1 has only "commit N FINGERPRINT". */
#pragma once

#include "trace/format/trace.h"

typedef enum {
    STEP_COMMIT,
    STEP_ASYNC,      /* under synchronous_commit=off, so it may be lost */
    STEP_CHECKPOINT, /* all before it is durable */
    STEP_MADE,       /* a tool has made the cluster, of which nothing was promised until now */
    STEP_KINDS,
} StepKind;

extern const char *const postgres_step_words[STEP_KINDS];

/* Each raises its facts as INFO messages. */
extern const char *const postgres_cluster_sql, *const postgres_database_sql;

/* What a server has said of itself. */
typedef struct {
    GHashTable *facts;
    GPtrArray *databases;
    GHashTable *failed_invariants; /* why, by the number that it has in the trace */
    char *ledger;
    bool has_started, has_crashed;
} Observation;

Observation observation_new(void);
void observation_clear(Observation *observation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Observation, observation_clear)
/* Takes in one INFO message. */
void observation_hear(Observation *observation, const char *message);

typedef struct {
    GArray *acks;
    GPtrArray *databases, *invariants; /* all that the trace ever has */
    bool is_format_1;
} PostgresPromises;

/* NULL if the trace has no step. */
PostgresPromises *postgres_promises_new(const Trace *trace);
void postgres_promises_free(PostgresPromises *promises);

/* False while a tool is still making the cluster. */
bool postgres_promises_apply(const PostgresPromises *promises, const Tree *state);

typedef struct {
    const char *kind; /* NULL if all were kept */
    char *sentence;
    const char *subject; /* the sort of fact, unless that is the rows; may be NULL */
} Breach;

Breach postgres_promises_compare(const PostgresPromises *promises, const Tree *state,
                                 const Observation *found);
