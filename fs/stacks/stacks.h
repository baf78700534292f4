/* The call stacks of a workload's operations, read from outside while a thread waits for us. */
#pragma once

#include <stdint.h>

typedef struct Stacks Stacks;

Stacks *stacks_new(void);
void stacks_free(Stacks *stacks);

/* The thread is in a system call on the mount, which is not answered until this returns. Gives its
 * call site, numbered from 1 in the order of first sight, or 0 if the stack cannot be read.
 * Not for the writeback of mapped pages, whose thread may have gone on to another call. */
uint32_t stacks_capture(Stacks *stacks, uint32_t thread);

uint32_t stacks_count(const Stacks *stacks);
/* A frame to a line, innermost first, starting with the program's own code. It is asked for when
 * the workload is over and the mount no longer answers. */
char *stacks_describe(Stacks *stacks, uint32_t site);
