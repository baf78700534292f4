/* How to get from a frame to its caller's on x86-64. It is worked out once for each return address,
 * whatever the process. A frame's top, DWARF's CFA, is the stack pointer before the call that made
 * it. */
#pragma once

#include "fs/stacks/module.h"

enum { WORD = 8, STACK_ALIGNMENT = 16 };

typedef enum {
    TOP_UNKNOWN,
    TOP_FROM_SP,
    TOP_FROM_BP,
    TOP_OF_STACK /* there is no caller */
} TopKind;

typedef enum {
    CALL_NONE, /* so this is no return address */
    CALL_DIRECT,
    CALL_INDIRECT
} CallKind;

typedef struct {
    TopKind top;
    int64_t top_offset;
    int64_t saved_bp; /* from the top; 0 if rbp still has the caller's value */

    /* For TOP_FROM_BP: rbp is at least this far above rsp, and if the size is fixed, no farther
     * than alignment takes it. */
    uint64_t least_size;
    bool has_fixed_size;
    bool is_only_called_directly; /* worked out only where the size varies */

    uint64_t function; /* where it starts; 0 if that is not known */
    CallKind call;     /* the instruction before the address */
    uint64_t callee;   /* for CALL_DIRECT */
    bool follows_syscall;
} Rule;

const Rule *rule_at(Frame frame);
