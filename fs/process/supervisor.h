/* A process between powercut and a workload, so that not even kill -9 leaves the workload running.
 */
#pragma once

#include <sys/types.h>

/* For a child of `parent`, between fork and exec. It forks again and returns only in the new child.
 * The one between passes on the parent's signals, ends as the child does, and ends all descendants
 * if the parent goes. */
void supervise(pid_t parent);
