/* A subject is the program that a target file describes: its commands, its promise, and what it
 * showed when nothing was lost. As JSON it is the argument of the checker "target". */
#pragma once

#include <stdint.h>

#include "util/error.h"

/* What a command is for. A subject has at most one of each, but for the steps. */
typedef enum {
    ROLE_PRELUDE,
    ROLE_SETUP,
    ROLE_REPAIR,
    ROLE_SERVE,
    ROLE_READY,
    ROLE_DUMP,
    ROLE_CHECK,
    ROLE_STEP,
} Role;

typedef enum { PROMISE_DURABLE, PROMISE_PREFIX, PROMISE_OPENS } Promise;

/* As in a target file. Both end in NULL. */
extern const char *const role_names[], *const promise_names[];

/* With a dump, the ack of a step is this and its number. */
#define STEP_ACK_PREFIX "step "

typedef struct {
    char *commands[ROLE_STEP]; /* each may be NULL */
    GPtrArray *steps;
    Promise promise;
    char *here;        /* $POWERCUT_HERE */
    uint32_t uid, gid; /* who runs the commands when powercut is root */
    char *filesystem;  /* NULL, or the real one that it runs on */
    char *mount_options;
    GTimeSpan timeout;
    bool shares_network;

    bool listens;        /* its server had a socket open to clients by the time it was ready */
    GPtrArray *dumps;    /* at the start, and after each step; abridged */
    char *first_failure; /* NULL, or how the dump fails at the start, before there is any data */
} Subject;

Subject *subject_new(void);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

char *subject_write(const Subject *subject);
Subject *subject_read(const char *json, GError **error);

/* All that the checker with this argument would run, for a person to read. */
char *subject_describe(const char *json);

static inline bool subject_compares_dumps(const Subject *subject)
{
    return subject->commands[ROLE_DUMP] && subject->promise != PROMISE_OPENS;
}
