/* A target is something to test: it prepares itself, records its trials one by one, and names its
 * checker and its default models. A study runs a campaign on each trial under each model. */
#pragma once

#include "results/store/results.h"

enum { MAX_TRIAL_LABELS = 2, MAX_TRIAL_FIGURES = 6 };

/* One line of the table of verdicts, such as a policy, or a scenario on a build. */
typedef struct {
    char *labels[MAX_TRIAL_LABELS];
    double figures[MAX_TRIAL_FIGURES]; /* NAN where there is none */
    GArray *campaigns; /* of CampaignRow, in the order of the sources; fewer after an interrupt */
} Trial;

/* What a target hands over for one trial. It is borrowed until the target's next call. */
typedef struct {
    const GPtrArray *traces;
    const char *workload, *policy; /* as in CampaignOptions */
    Hash variant;                  /* likewise; 0 for a trace that every shard is given */
    const char *checker_argument;  /* NULL leaves the user's */
    uint32_t jobs;                 /* 0 likewise */
    GTimeSpan timeout;             /* 0 likewise */
    const char *labels[MAX_TRIAL_LABELS];
    double figures[MAX_TRIAL_FIGURES];
} RecordedTrial;

typedef struct Study Study;

typedef struct {
    const char *checker; /* its type; NULL if the user chooses */
    const char *default_models;
    const char *label_names[MAX_TRIAL_LABELS + 1], *figure_names[MAX_TRIAL_FIGURES + 1];
    int decimals; /* of the figures */
    /* `options` are the target's own. Returns the `self` of the other calls, or NULL on an error.
     */
    void *(*prepare)(const void *options, guint *trial_count, GError **error);
    /* Is called for each trial in turn. */
    bool (*record)(void *self, guint index, RecordedTrial *trial, GError **error);
    /* Is called after the campaigns of each trial. May be NULL. */
    bool (*conclude)(void *self, Study *study, Results *results, GError **error);
    void (*free)(void *self);
} Target;

struct Study {
    const Target *target;
    CampaignOptions options; /* but for the source and the labels */
    GArray *sources;
    GArray *trials; /* what came of it */
    /* Only if it compares with a baseline. */
    GArray *second_looks; /* of int64_t: the campaigns that this took */
    unsigned new_findings;
};

Study study_new(const Target *target);
void study_clear(Study *study);

CampaignOptions study_options(const Study *study, const RecordedTrial *trial, guint source);

/* An interrupt ends it early, as no error. */
bool study_run(Study *study, const void *target_options, Results *results, GError **error);
