/* The names of the threads that issue operations. Arguments are left out: they may be secret. */
#pragma once

#include <stdint.h>

typedef struct Actors Actors;

Actors *actors_new(void);
void actors_free(Actors *actors);

/* The thread's name if it is new or has changed, else NULL. Valid until the next call. */
const char *actors_new_name(Actors *actors, uint32_t pid, int64_t now);

/* As of the last call for it; NULL if it is not known. */
const char *actors_name(const Actors *actors, uint32_t pid);
