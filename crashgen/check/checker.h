/* What decides whether a crash state is acceptable. A checker serves one plan. */
#pragma once

#include "crashgen/model/plan.h"
#include "crashgen/model/state.h"

typedef struct {
    const char *kind; /* of the finding, a static string; NULL if the state passed */
    char *output;
    bool is_reused;
} Verdict;

static inline void verdict_clear(Verdict *verdict)
{
    g_clear_pointer(&verdict->output, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

typedef struct Checker Checker;

struct Checker {
    /* Called from several threads at once. */
    bool (*check)(Checker *checker, const State *state, Verdict *verdict, GError **error);
    /* What it expects at the cut beyond the acks, which is part of the state. May be NULL. */
    Hash (*promises)(const Checker *checker, Seq cut);
    /* An error if its verdicts so far mean nothing. May be NULL. */
    bool (*validate)(const Checker *checker, GError **error);
    /* Runs once more, and gives what it wrote as a trace that goes on from the state. May be NULL.
     */
    Trace *(*record)(Checker *checker, const State *state, GError **error);
    void (*free)(Checker *checker);
    bool is_quick; /* a verdict costs less than handing the state to another thread */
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

static inline bool checker_validate(const Checker *checker, GError **error)
{
    return !checker->validate || checker->validate(checker, error);
}

/* All that it takes to make a checker again. Results keep it. */
typedef struct {
    const char *type;      /* "command", or the name of a built-in checker */
    const char *argument;  /* such as the shell command; may be NULL */
    const char *directory; /* where it sees the state; NULL for the recorded path */
    GTimeSpan timeout;
    bool never_reuses;
    bool is_recorded;   /* `record` will be called */
    bool ignores_times; /* it is known not to look at them, so they do not stop a reuse */
} CheckerSpec;

typedef Checker *CheckerFactory(const CheckerSpec *spec, const Plan *plan, GError **error);
