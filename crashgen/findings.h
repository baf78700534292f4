/* Groups failures by cause.
 *
 * A cause is a kind of failure and what a shrunk state lost: which kinds of operation, on which
 * names once their numbers are folded. With nothing lost, it is the operation that opened the
 * window. A failure that lost all that a known cause names joins it, though each mixture with other
 * losses is tried once without the known ones. Any other failure is shrunk. */
#pragma once

#include "crashgen/judge.h"

typedef struct {
    Hash cause;
    const char *kind;
    char *summary;
    guint lost_count; /* operations that its smallest outcome lost */
} Finding;

typedef struct Findings Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);

/* Finds the cause of a failure. If that yields a finding's smallest state so far, that is put in
 * *smallest. NULL on an error. */
Finding *findings_place(Findings *findings, Judge *judge, Draft *draft, Seq cut, GArray *losses,
                        const char *kind, State **smallest, GError **error);
