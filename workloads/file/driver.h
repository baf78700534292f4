/* Runs a subject's setup, or its steps, in a helper process with namespaces of its own. */
#pragma once

#include "crashgen/subject/account.h"
#include "fs/record/recording.h"
#include "util/scratch.h"

/* Each returns Accounts. If one has trouble, it is the last, or else the dump at the start. */

/* In `directory`, with no recording. There is one account. */
GArray *drive_setup(const Subject *subject, const Scratch *scratch, const char *directory,
                    GError **error);

/* If driver_takes_dumps, there is an account of the dump at the start and after each step, and then
 * of the last dump once more. Otherwise there is one in all. */
GArray *drive_steps(const Subject *subject, const Scratch *scratch, Recording *recording,
                    GError **error);

/* Otherwise the trace holds the state after each step. A server has more in its memory, and a real
 * filesystem in its cache. */
static inline bool driver_takes_dumps(const Subject *subject)
{
    return subject->commands[ROLE_DUMP] && (subject->commands[ROLE_SERVE] || subject->filesystem);
}

GArray *accounts_new(void);

/* Before the first step there may be nothing to dump yet. */
bool account_is_of_empty_start(const Account *account);
