/* The results file. Several processes may use one at the same time. */
#pragma once

#include "trace/format/trace.h"
#include "util/table.h"

#define RESULTS_DEFAULT_PATH "powercut.db"

typedef struct Results Results;

typedef enum { RESULTS_EXISTING, RESULTS_CREATE } ResultsMode;

/* Opens nothing but a results file, or with RESULTS_CREATE a new or empty one. */
Results *results_open(const char *path, ResultsMode mode, GError **error);
void results_close(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_close)
const char *results_path(const Results *results);
/* What to add to a suggested command so that it finds this file: " --db PATH", or nothing. */
char *results_db_option(const char *path);

typedef struct {
    int64_t id; /* 0 until it is stored */
    const char *workload, *policy, *model;
    uint64_t seed;
    uint32_t sector;
    const char *checker, *argument, *directory, *dropped_syncs;
    GTimeSpan timeout;
    Hash identity; /* what its shards have in common */
    uint32_t shard, shards;
    uint64_t operations, syncs, states, checker_runs, failed;
    bool exhaustive;
    double seconds;
    bool is_unsaveable; /* a save failed, and the ids from it mean nothing */
} CampaignRow;

typedef struct {
    int64_t *id; /* set when it is saved; if it is set already, that outcome is rewritten */
    const int64_t *parent; /* or NULL */
    const Trace *trace;
    Seq cut;
    Hash digest;
    const char *kind;
    char *output, *recipe;
    GBytes *patch;     /* or NULL */
    bool leads_deeper; /* failures below it may need its trace */
    GArray *lost;      /* of Seq, or NULL */
} OutcomeRow;

typedef struct {
    Hash cause;
    const char *kind;
    char *summary;
    const int64_t *smallest;
    uint64_t size;
} FindingRow;

/* These take over what is not const, and wait for results_save. The rest must live until the
 * campaign's last save. */
void results_queue_trace(Results *results, const Trace *trace);
void results_queue_outcome(Results *results, const OutcomeRow *outcome);
void results_queue_finding(Results *results, const FindingRow *finding);
void results_queue_membership(Results *results, const int64_t *outcome, Hash cause);

/* A crash during the call leaves all of the queue or none. After it, all is durable. */
bool results_save(Results *results, CampaignRow *campaign, GError **error);
/* Drops the queue, and what was saved of the campaign. */
void results_abandon(Results *results, const CampaignRow *campaign);

/* Adds another results file, which has been opened before to check it. A crash during the call
 * leaves all of it or none. */
bool results_merge(Results *results, const char *source, GError **error);

/* Their ids, the commonest first. */
GArray *results_findings_of(Results *results, int64_t campaign, GError **error);
/* Of the campaigns in `ids`, an SQL list: a finding of the policy that failed in the fewest. 0 if
 * there is none. */
bool results_rarest_finding(Results *results, const char *ids, int64_t *id, GError **error);

/* An outcome, with all that it takes to build and check it again. */
typedef struct {
    int64_t id, campaign;
    int64_t finding, finding_states; /* 0 if it belongs to none */
    Seq cut;
    uint32_t sector;
    GTimeSpan timeout;
    char *digest, *kind, *output, *recipe;
    char *workload, *policy, *model;
    char *checker, *argument, *directory, *working_directory, *dropped_syncs;
    bool is_ours; /* this user ran the campaign, and its checker has not been altered */
    GBytes *patch;
    Trace *trace;
} StoredOutcome;

/* The outcome on whose state the recovery that this one cuts ran; 0 if it is a first cut. */
int64_t results_parent_of(Results *results, int64_t id);
/* `base` is that parent's state, or NULL. */
StoredOutcome *results_load_outcome(Results *results, int64_t id, const Tree *base, GError **error);
void stored_outcome_free(StoredOutcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredOutcome, stored_outcome_free)

/* Prints what one statement selects. It cannot change anything. With `rows`, which gets their
 * number, they are a further table: set off by a blank line, or left out if there are none. */
bool results_print(Results *results, const char *sql, Format format, uint64_t *rows,
                   GError **error);
