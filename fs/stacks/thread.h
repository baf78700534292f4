/* A thread of the workload, seen from outside. Any of these calls may wait for the lock on its
 * memory map, and so for the filesystem. */
#pragma once

#include "fs/process/blocked_call.h"
#include "fs/stacks/module.h"

typedef struct Threads Threads;
typedef struct Thread Thread;

Threads *threads_new(void);
/* Frees the modules too. */
void threads_free(Threads *threads);

/* Waits until the thread sleeps in a system call. The result is good until the next visit. NULL,
 * with errno set, on failure. */
Thread *threads_visit(Threads *threads, uint32_t id, BlockedCall *call);

/* False unless the address is in readable memory that no file backs. */
bool thread_read_word(Thread *thread, uint64_t address, uint64_t *word);
/* Only a hint: the memory map may have changed. */
bool thread_has_code_at(const Thread *thread, uint64_t address);
/* False unless the address is in the code of a file. */
bool thread_locate(Thread *thread, uint64_t address, Frame *frame);

/* The memory map is kept between visits. This marks it as out of date. So do the calls above
 * when they meet an address that it does not explain. */
void thread_invalidate_maps(Thread *thread);
/* Reads the map again if it is so marked, at most once in a visit, and tells whether it did. */
bool thread_reload_maps(Thread *thread);
/* Why its memory could not be read in this visit, as an errno; else 0. */
int thread_failure(const Thread *thread);
