/* How outcomes leave a campaign. All is handed over by value: a sink copies what it keeps. Only a
 * trace is lent, and stays valid until the campaign's last save. */
#pragma once

#include "trace/format/trace.h"

/* From 1, within one campaign. 0 is none. */
typedef uint32_t OutcomeNumber;

typedef struct {
    OutcomeNumber number; /* one that was given before gets this smaller recipe instead */
    OutcomeNumber parent; /* for a cut in a recovery: the state that it ran on */
    const Trace *trace;
    Seq cut;
    Hash digest;
    const char *kind; /* static; NULL if it passed */
    const char *output, *recipe;
    GBytes *patch;     /* of an observed state, else NULL */
    bool leads_deeper; /* failures below it may need its trace */
    GArray *lost;      /* of Seq; NULL if it passed */
} Outcome;

typedef struct {
    Hash cause; /* a finding with the same one is replaced */
    OutcomeNumber example;
    const char *kind, *summary;
    uint64_t size;
} FindingReport;

typedef struct {
    uint64_t operations, syncs, states, checker_runs, failed;
    bool exhaustive;
    double seconds;
} CampaignTotals;

typedef enum {
    SAVE_IF_FREE, /* it may be put off */
    SAVE_LAST,
} SaveUrgency;

typedef struct Sink Sink;

struct Sink {
    void (*add_trace)(Sink *sink, const Trace *trace);
    void (*add_outcome)(Sink *sink, const Outcome *outcome);
    void (*add_finding)(Sink *sink, const FindingReport *finding);
    void (*file_under)(Sink *sink, OutcomeNumber outcome, Hash cause);
    bool (*save)(Sink *sink, const CampaignTotals *totals, SaveUrgency urgency, GError **error);
    /* Forgets all that it was given, saved or not. */
    void (*discard)(Sink *sink);
};
