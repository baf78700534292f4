/* The results file. Several processes may use one at the same time. */
#pragma once

#include "crashgen/campaign/campaign.h"
#include "util/table.h"

#define RESULTS_DEFAULT_PATH "powercut.db"

/* Of a row of `campaigns`: what its search covered, in words. */
#define COVERAGE_SQL                                                                               \
    "CASE WHEN exhaustive THEN '' WHEN id IN (SELECT campaign FROM gaps) THEN 'not ' "             \
    "WHEN complete_to IS NULL THEN 'sampled, not ' WHEN complete_to = 0 THEN 'every prefix, not "  \
    "' "                                                                                           \
    "ELSE 'complete to ' || complete_to || iif(complete_to = 1, ' loss', ' losses') || ', not ' "  \
    "END || 'exhaustive'"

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
    int64_t id;
    const char *model;
    CampaignTotals totals;
} CampaignRow;

/* Runs a campaign, and stores what it finds as it goes. A crash leaves all of a save or none of it.
 * After the call, all is durable. */
bool results_run_campaign(Results *results, const CampaignOptions *options, const GPtrArray *traces,
                          CampaignRow *row, GError **error);

/* The trace of the latest campaign of this command, in this resolved directory and with this
 * checker. `*trace` stays NULL if there is none. */
bool results_find_recording(Results *results, const char *workload, const char *directory,
                            const CheckerSpec *checker, Trace **trace, GError **error);

/* Adds another results file. A crash during the call
 * leaves all of it or none. */
bool results_merge(Results *results, const char *source, GError **error);

/* Makes a new file with the campaigns' totals and the findings that no baseline has, with all that
 * it takes to show and repeat those. `results` is left a private copy. */
bool results_extract_findings(Results *results, const char *path, GError **error);

/* Their ids, the worst first. */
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
    char *symptom;      /* NULL if it passed, or is from format 1 */
    char *harm, *noise; /* of its finding; NULL if not known */
    Confirmed confirmed;
    GPtrArray *passing_outputs; /* of some other states of its campaign */
    bool shares_network, has_garbage;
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

/* Prints what one statement selects. It cannot change anything, and a long answer
 * leaves `results` a private copy, good only for reading. With `rows`, which gets their
 * number, they are a further table: set off by a blank line, or left out if there are none. */
bool results_print(Results *results, const char *sql, Format format, uint64_t *rows,
                   GError **error);
