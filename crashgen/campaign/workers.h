/* Checks states on several threads. One thread gives the jobs, and takes them back. */
#pragma once

#include "crashgen/check/checker.h"

typedef struct {
    State *state;
    uint64_t order;
    Verdict verdict;
    bool is_checked;
    bool is_resumed; /* it is an outcome already, and is checked to be followed up */
    GError *error;
} Job;

typedef struct Workers Workers;

/* `may_start` is asked before each check, from any thread. */
Workers *workers_new(Checker *checker, uint32_t count, bool (*may_start)(void *context),
                     void *context);
/* They must be idle. */
void workers_free(Workers *workers);

/* False if it was quicker to do the job at once, and in place. */
bool workers_give(Workers *workers, Job *job);
/* False if none was done in that time. */
bool workers_take(Workers *workers, GTimeSpan patience, Job *job);

bool workers_have_room(const Workers *workers);
bool workers_are_idle(const Workers *workers);
