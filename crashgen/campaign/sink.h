/* How outcomes leave a campaign. All is handed over by value: a sink copies what it keeps. Only a
 * trace is lent, and stays valid until the campaign's last save. */
#pragma once

#include "crashgen/check/checker.h"

/* From 1, within one campaign. 0 is none. */
typedef uint32_t OutcomeNumber;

typedef struct {
    OutcomeNumber number; /* one that was given before gets this smaller recipe instead */
    OutcomeNumber parent; /* for a cut in a recovery: the state that it ran on */
    const Trace *trace;
    Seq cut;
    Hash digest;
    const char *kind, *symptom; /* both live for ever; NULL if it passed */
    const char *output, *recipe;
    GBytes *patch;     /* of an observed state, else NULL */
    bool leads_deeper; /* failures below it may need its trace */
    GArray *lost;      /* of Seq; NULL if it passed */
} Outcome;

typedef enum { CONFIRMED_UNTRIED = -1, CONFIRMED_NO, CONFIRMED_YES } Confirmed;

typedef struct {
    Hash cause; /* a finding with the same one is replaced */
    OutcomeNumber example;
    const char *kind, *summary;
    Harm harm;
    const char *filesystems; /* that allow it; NULL if that is not known */
    const char *noise;       /* the lines that its symptom leaves out; it lives for ever */
    Confirmed confirmed;
    uint64_t rank; /* of its example; lower is better */

} FindingReport;

/* The most losses for which every state was checked. */
typedef int32_t Completeness;
enum { COMPLETE_TO_NONE = -1 /* not even every prefix */, COMPLETE_TO_ALL = INT32_MAX };

typedef struct {
    uint64_t operations, syncs, states, checker_runs, failed;
    bool exhaustive;
    Completeness complete_to; /* if it is exhaustive, at least its number of operations */
    double seconds;
    uint32_t jobs; /* that it ended with */
} CampaignTotals;

typedef enum {
    SAVE_IF_FREE, /* it may be put off */
    SAVE_LAST,
} SaveUrgency;

typedef struct {
    Seq cut;
    const char *recipe; /* NULL if it is of a recovery, or a kernel made it */
    Hash digest;
    const char *symptom; /* interned; NULL if it passed */
    bool has_finding;
    bool is_parent; /* the recovery from it has been cut */
} EarlierOutcome;

typedef struct Sink Sink;

struct Sink {
    /* What it holds already, of a campaign that is resumed. The outcomes are in the order of their
     * numbers, or NULL. */
    const GArray *earlier_outcomes;
    CampaignTotals earlier_totals;

    void (*add_trace)(Sink *sink, const Trace *trace);
    void (*add_outcome)(Sink *sink, const Outcome *outcome);
    void (*add_finding)(Sink *sink, const FindingReport *finding);
    void (*file_under)(Sink *sink, OutcomeNumber outcome, Hash cause, const char *symptom);
    bool (*save)(Sink *sink, const CampaignTotals *totals, SaveUrgency urgency, GError **error);
    /* Forgets all that it was given, saved or not. What it held before stays. */
    void (*discard)(Sink *sink, bool starts_again);
};
