/* Child processes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Kills and reaps every descendant of a process that is a subreaper. */
void process_end_descendants(void);

/* Such as "exited with status 3" or "was killed by SIGSEGV". */
char *process_describe_end(int wait_status);
