/* Child processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Of pid_t, parents first. */
GArray *process_descendants(void);

/* Kills and reaps every descendant of a process that is a subreaper. */
void process_end_descendants(void);

/* Such as "exited with status 3" or "was killed by SIGSEGV". */
char *process_describe_end(int wait_status);
