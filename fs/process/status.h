/* Small facts about a thread, from /proc. */
#pragma once

#include "util/file.h"

/* A file in its directory; -1 with errno set. */
Fd proc_open(uint32_t thread, const char *name);
/* The number after "KEY:" in a file of that form; 0 if there is none. */
uint64_t proc_number(uint32_t thread, const char *name, const char *key, int base);

static inline uint64_t proc_status_number(uint32_t thread, const char *key, int base)
{
    return proc_number(thread, "status", key, base);
}

/* The device and inode of its descriptor, with no request to any filesystem. False with errno set.
 */
bool proc_identify(uint32_t thread, int descriptor, dev_t *device, uint64_t *inode);
/* Whether it has other threads, or a socket or a pipe that we did not give it. */
bool proc_can_talk(uint32_t thread);
