/* The system call in which a thread sleeps, from /proc/PID/syscall. */
#pragma once

#include "util/file.h"

typedef struct {
    long number;
    uint64_t arguments[6];
    uint64_t sp, pc; /* 0 in a thread of the kernel */
} BlockedCall;

/* The file can be read again and again. It stops working when the thread ends, so that a reused id
 * is noticed. -1, with errno set, on failure. */
Fd blocked_call_open(uint32_t thread);

/* A request can reach us before its thread has gone to sleep, so this waits for that, for some
 * tenths of a second at most. On failure errno is ESRCH if the thread has ended, EPERM without the
 * right to ptrace it, and EAGAIN if it runs on or sleeps outside any call, as in a page fault. */
bool blocked_call_read(Fd file, BlockedCall *call);
