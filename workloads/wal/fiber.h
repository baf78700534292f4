/* Stacks that one thread changes between. That costs a hundredth of what waking a thread does. */
#pragma once

typedef struct Fiber Fiber;

/* `run` begins at the first switch to it, and must never return. With NULL it stands for the
 * caller's own stack. */
Fiber *fiber_new(void (*run)(void *), void *context);
void fiber_free(Fiber *fiber);

/* `from` is the one that runs. Returns when another switches back to it. */
void fiber_switch(Fiber *from, Fiber *to);
