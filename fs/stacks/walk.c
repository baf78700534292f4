/* /proc gives rsp and the program counter, but not rbp, which a function with a frame pointer needs
 * to find its caller. If a function further in has saved rbp, it is on the stack. If not, it
 * follows from the size of the frame, and where that varies it is searched for.
 *
 * Why this is not dwfl_getthread_frames, as measured with elfutils 0.188 on Debian 12's programs:
 * - Without rbp, libdw stops at the first frame pointer. It completes every stack of sqlite3 and
 *   git, but only a tenth of PostgreSQL's, and ends those of a -O0 build at their first frame.
 * - Given rbp by recover_bp, it finds the same frames, and goes on past signal handlers. But it
 *   interprets the unwind table anew for each frame, where rule_at does so once for each address:
 *   a walk takes about twice as long, and recording sqlite3 with --stacks 1.2 times as long. Its
 *   callbacks also take as many lines as step and read_layout, which they would replace. */
#include "fs/stacks/walk.h"

#include <string.h>

#include "fs/stacks/rule.h"

enum {
    SEARCH_BYTES = 256 << 10,
    CHECKED_CALLERS = 12,
    FRAMES_OF_EXIT = 3 /* exit, and the two that call it when main returns */
};

typedef struct {
    Frame frame;
    const Rule *rule;
    uint64_t sp, bp; /* bp is 0 while it is not known */
} Position;

/* 0 if it is not known. */
static uint64_t frame_top(const Position *at)
{
    switch (at->rule->top) {
    case TOP_FROM_SP:
        return at->sp + at->rule->top_offset;
    case TOP_FROM_BP:
        return at->bp ? at->bp + at->rule->top_offset : 0;
    case TOP_UNKNOWN:
    case TOP_OF_STACK:
        return 0;
    }
    g_assert_not_reached();
}

/* Moves to the caller, if the frame ends in a return address. As sp only rises, every walk ends. */
static bool step(Thread *thread, Position *at)
{
    Position caller = {.sp = frame_top(at), .bp = at->bp};
    if (caller.sp <= at->sp)
        return false;
    uint64_t return_address;
    if (!thread_read_word(thread, caller.sp - WORD, &return_address))
        return false;
    if (at->rule->saved_bp && !thread_read_word(thread, caller.sp + at->rule->saved_bp, &caller.bp))
        return false;
    if (!thread_locate(thread, return_address, &caller.frame))
        return false;
    caller.rule = rule_at(caller.frame);
    if (caller.rule->call == CALL_NONE && caller.frame.module->elf)
        return false;
    *at = caller;
    return true;
}

static bool calls_directly(const Position *caller, const Position *callee)
{
    return caller->rule->call == CALL_DIRECT && caller->frame.module == callee->frame.module &&
           caller->rule->callee == callee->rule->function;
}

/* Tests a guess at rbp: outward from it, each return address must follow a call of the function
 * that it returns from. Gives the sp of the last caller checked, or 0 if the guess is wrong. */
static uint64_t check_callers(Thread *thread, Position at)
{
    for (int i = 0; i < CHECKED_CALLERS && at.rule->top != TOP_OF_STACK; i++) {
        const Position callee = at;
        if (!step(thread, &at))
            return 0;
        const bool may_be_indirect = i > 0; /* nothing points to the innermost function */
        if (!calls_directly(&at, &callee) && !(may_be_indirect && at.rule->call == CALL_INDIRECT))
            return 0;
    }
    return at.sp;
}

/* For a frame with alloca or an array of variable length, tries each aligned rbp from at.bp up.
 * The frame's unused space still holds the return addresses of earlier calls, so a guess that
 * passes is taken only if no other does, as far up as its callers reach. */
static uint64_t search_for_bp(Thread *thread, Position at)
{
    g_assert(at.rule->is_only_called_directly);
    uint64_t found = 0;
    for (uint64_t end = at.bp + SEARCH_BYTES; at.bp + WORD < end; at.bp += STACK_ALIGNMENT) {
        uint64_t word;
        if (!thread_read_word(thread, at.bp + WORD, &word))
            break;
        const uint64_t reached = thread_has_code_at(thread, word) ? check_callers(thread, at) : 0;
        if (!reached)
            continue;
        if (found)
            return 0;
        found = at.bp;
        end = reached;
    }
    return found;
}

/* 0 unless it is certain. */
static uint64_t recover_bp(Thread *thread, Position at)
{
    g_assert(at.rule->top == TOP_FROM_BP && !at.bp);
    at.bp = (at.sp + at.rule->least_size + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
    if (at.rule->has_fixed_size)
        return at.bp;
    return at.rule->is_only_called_directly ? search_for_bp(thread, at) : 0;
}

static void collect(Thread *thread, uint64_t sp, uint64_t pc, Stack *stack)
{
    Position at = {.sp = sp};
    stack->count = 0;
    if (!thread_locate(thread, pc, &at.frame))
        return;
    at.rule = rule_at(at.frame);
    if (!at.rule->follows_syscall) { /* so other code is mapped there now */
        thread_invalidate_maps(thread);
        return;
    }
    /* In a static program the C library's frames are told apart only later, so more are kept. */
    stack->starts_in_program = !at.frame.module->is_runtime;
    size_t wanted = stack->starts_in_program ? 2 * SHOWN_FRAMES : SHOWN_FRAMES;
    bool is_in_program = false;
    while (at.rule->top != TOP_OF_STACK) {
        stack->frames[stack->count++] = at.frame;
        is_in_program |= !at.frame.module->is_runtime;
        wanted -= is_in_program;
        if (wanted == 0 || stack->count == MAX_FRAMES)
            return;
        if (at.rule->top == TOP_FROM_BP && !at.bp)
            at.bp = recover_bp(thread, at);
        if (!step(thread, &at))
            return;
    }
}

static void drop_runtime_frames(Stack *stack)
{
    size_t first = 0, end = stack->count;
    while (first < end && stack->frames[first].module->is_runtime)
        first++;
    if (first == end) /* as when stdio is flushed after main */
        first = end - MIN(end, FRAMES_OF_EXIT);
    else
        while (stack->frames[end - 1].module->is_runtime)
            end--;
    stack->count = end - first;
    memmove(stack->frames, stack->frames + first, stack->count * sizeof(Frame));
}

int stack_walk(Threads *threads, uint32_t id, Stack *stack)
{
    BlockedCall call;
    Thread *thread = threads_visit(threads, id, &call);
    if (!thread)
        return errno;
    if (!call.pc)
        return ESRCH;
    do
        collect(thread, call.sp, call.pc, stack);
    while (thread_reload_maps(thread));
    drop_runtime_frames(stack);
    if (thread_failure(thread))
        return thread_failure(thread);
    return stack->count ? 0 : ENOEXEC;
}
