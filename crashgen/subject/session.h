/* Runs a subject's commands on the data in $POWERCUT_DIR. It is for a helper process that has one
 * thread, no other children, and a /dev/shm of its own.
 *
 * A function that returns false has met trouble, which the account then tells. */
#pragma once

#include "crashgen/subject/account.h"

typedef struct Session Session;

/* The subject must outlive it. */
Session *session_new(const Subject *subject, GError **error);
/* Kills all that it started. */
void session_end(Session *session);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* What follows may take this long in all. */
void session_allow(Session *session, GTimeSpan time);

bool session_is_out_of_time(const Session *session);

/* These do nothing if the subject has no such command. */
bool session_run(Session *session, Role role);
/* Returns once it is ready. */
bool session_start_server(Session *session);
/* Asks it to, and waits for as long as is allowed. */
void session_stop_server(Session *session);

/* `step` is from 1. */
bool session_run_step(Session *session, guint step);
/* What follows a crash: the repair, the server's start, and the dump or the check. */
bool session_recover(Session *session);

/* Appends the account of the last command. */
void session_tell(const Session *session, GString *text);
