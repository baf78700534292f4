/* Follows the return addresses on a sleeping thread's stack. */
#pragma once

#include "fs/stacks/thread.h"

enum { SHOWN_FRAMES = 8, MAX_FRAMES = 32 };

/* Innermost first, without the runtime's frames at either end. */
typedef struct {
    bool starts_in_program; /* it made the system call itself, as a static one does */
    size_t count;
    Frame frames[MAX_FRAMES];
} Stack;

/* Ends early rather than guess. Returns 0, or an errno for why there is no frame at all. */
int stack_walk(Threads *threads, uint32_t id, Stack *stack);
