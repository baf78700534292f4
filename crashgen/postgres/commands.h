/* The shell commands that recover a crash state and have it tell its facts. They are not shown the
 * acks, so one run serves for every state that gives it the same bytes. */
#pragma once

#include "crashgen/postgres/promises.h"

typedef enum {
    START_SINGLE,   /* single-user mode, which recovers and answers in one process */
    START_RECORDED, /* the same with its syncs, for a second cut */
    START_NORMAL,   /* a whole server, and psql */
    START_KINDS,
} StartKind;

char *postgres_recovery_command(const char *bindir, const PostgresPromises *promises,
                                StartKind start);
