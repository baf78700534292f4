/* A signal can end a call that waits for a seccomp listener, before the listener has heard of it.
 * The real sync is never interrupted, so no program tries it again. A thread that makes such calls
 * and catches signals is therefore traced, for one purpose: to have an interrupted call start
 * again.
 *
 * That takes x86-64, and leaves a few microseconds open in each thread's first call. */
#pragma once

#include <stdint.h>

typedef struct Restarter Restarter;

Restarter *restarter_new(void);
void restarter_free(Restarter *restarter);

/* The thread is waiting in such a call. */
void restarter_protect(Restarter *restarter, uint32_t thread);
/* Makes way for another tracer. */
void restarter_let_go(Restarter *restarter);
