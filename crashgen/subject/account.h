/* What came of running some of a subject's commands. It travels from a helper process as text. */
#pragma once

#include "crashgen/subject/subject.h"

/* With a dump, two of these fit in what a sandbox keeps of a run's output. */
enum { MAX_TAIL = 7 << 10 };

/* No text of it is NULL. */
typedef struct {
    char *trouble; /* empty if there was none, else such as "the dump exited with status 1" */
    Role role;     /* of the command that had it */
    guint step;    /* from 1, for ROLE_STEP */
    int wait_status;
    char *dump;        /* abridged */
    char *messages;    /* the end of what else the last command printed */
    char *log;         /* the end of what the server printed */
    GTimeSpan cpu;     /* of all the processes that have ended */
    uint64_t memory;   /* of the largest */
    bool has_listened; /* the server, once it was ready */
} Account;

void account_clear(Account *account);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Account, account_clear)

static inline bool account_has_trouble(const Account *account)
{
    return *account->trouble;
}

void account_write(const Account *account, GString *text);
/* Reads the first of several, and returns the rest. NULL if there is none. */
const char *account_read(const char *text, Account *account);

/* The trouble, the messages, and the last `log_lines` of the log, under headings. */
void account_explain(const Account *account, guint log_lines, GString *text);

/* The same for two runs in which the dump failed alike. */
char *account_failure(const Account *account);
