/* What decides whether a crash state is acceptable. A checker serves one plan. */
#pragma once

#include "crashgen/model/plan.h"
#include "crashgen/model/state.h"
#include "crashgen/search/search.h"

/* What a failure costs, worst first. Results store the numbers. */
typedef enum {
    HARM_UNKNOWN,
    HARM_LOST,     /* what was acknowledged is not there */
    HARM_DAMAGED,  /* it is harmed, so that the state fails whatever was promised */
    HARM_UNUSABLE, /* the state fails, though all that came before its acks is intact */
    HARM_EARLY,    /* it fails before the first ack */
} Harm;

/* How the run went that a verdict comes from. */
typedef struct {
    bool is_reused;  /* it was on another state */
    bool has_hung;   /* it was stopped */
    bool is_hurried; /* and that before its timeout */
} Course;

typedef struct {
    const char *kind; /* of the finding, a static string; NULL if the state passed */
    char *output;
    char *clue;          /* the part of the output that says how it failed; may be NULL */
    int wait_status;     /* of a user's command that ended by itself, else 0 */
    Harm harm;           /* if the checker knows */
    const char *symptom; /* interned; set by the evaluator, and NULL if the state passed */
    Course course;
} Verdict;

static inline Verdict verdict_copy(const Verdict *verdict)
{
    Verdict copy = *verdict;
    copy.output = g_strdup(verdict->output);
    copy.clue = g_strdup(verdict->clue);
    return copy;
}

static inline void verdict_clear(Verdict *verdict)
{
    g_clear_pointer(&verdict->output, g_free);
    g_clear_pointer(&verdict->clue, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

/* Whatever they printed. */
static inline bool verdicts_end_alike(const Verdict *a, const Verdict *b)
{
    return g_strcmp0(a->kind, b->kind) == 0 && a->wait_status == b->wait_status;
}

typedef enum { CHECK_MAY_REUSE, CHECK_AFRESH } Freshness;

typedef struct Checker Checker;

struct Checker {
    /* Called from several threads at once. */
    bool (*check)(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error);
    /* What it expects at the cut beyond the acks, which is part of the state. May be NULL. */
    Hash (*promises)(const Checker *checker, Seq cut);
    /* Works out whether any state of the plan fails, and offers some that do for each cause. False
     * if it could not tell. May be NULL. */
    bool (*decide)(Checker *checker, Search *search);
    /* An error if a pass would prove nothing, going by its runs so far. May be NULL. */
    bool (*validate)(const Checker *checker, GError **error);
    /* Runs once more, and gives what it wrote as a trace that goes on from the state. May be NULL.
     */
    Trace *(*record)(Checker *checker, const State *state, GError **error);
    /* Equal for states that one run is likely to answer for; 0 for none. May be NULL. */
    Hash (*family)(Checker *checker, const State *state);
    /* False if no run so far has learnt a time that its trace changes. May be NULL. */
    bool (*has_read_times)(const Checker *checker);
    void (*free)(Checker *checker);
    bool is_quick;    /* a pure function, cheaper than handing the state to another thread */
    bool reads_times; /* so states that differ only in their times may get different verdicts */
};

static inline void checker_free(Checker *checker)
{
    checker->free(checker);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checker, checker_free)

static inline Hash checker_promises(const Checker *checker, Seq cut)
{
    return checker->promises ? checker->promises(checker, cut) : 0;
}

static inline Hash checker_family(Checker *checker, const State *state)
{
    return checker->family ? checker->family(checker, state) : 0;
}

static inline bool checker_has_read_times(const Checker *checker)
{
    return checker->reads_times && (!checker->has_read_times || checker->has_read_times(checker));
}

static inline bool checker_validate(const Checker *checker, GError **error)
{
    return !checker->validate || checker->validate(checker, error);
}

/* All that it takes to make a checker again. Results keep it. */
typedef struct {
    const char *type;      /* "command", or the name of a built-in checker */
    const char *argument;  /* such as the shell command; may be NULL */
    const char *directory; /* where it sees the state; NULL for the recorded path */
    const char *helper;    /* for a built-in checker's command: as in SandboxOptions */
    GTimeSpan timeout;
    bool has_derived_timeout; /* from a measurement, so each shard has another */
    bool never_reuses;
    bool hurries; /* once a run has timed out, later ones get less time, unless CHECK_AFRESH */
    bool shares_network;
    bool is_recorded;   /* `record` will be called */
    bool ignores_times; /* it is known not to look at them, so they do not stop a reuse */
    /* For postgres: offers the first states, in place of its own choice. Results do not keep it. */
    void (*aim)(Search *search, const void *context);
    const void *aim_context;
} CheckerSpec;

typedef Checker *CheckerFactory(const CheckerSpec *spec, const Plan *plan, GError **error);
