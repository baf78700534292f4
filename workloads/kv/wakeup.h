/* Wakes one chosen thread, where a condition variable would wake thousands. */
#pragma once

#include <semaphore.h>

static inline void wakeup_await(sem_t *wakeup)
{
    while (sem_wait(wakeup) != 0) { /* a signal came */
    }
    sem_destroy(wakeup);
}
