/* /proc gives rsp and the program counter, but not rbp, which a function with a frame pointer needs
 * to find its caller. If a function further in has saved rbp, it is on the stack. If not, it
 * follows from the size of the frame, and where that varies it is searched for. */
#include "fs/stacks/walk.h"

#include <string.h>

#include "fs/stacks/rule.h"

enum {
    SEARCH_BYTES = 256 << 10,
    VOUCHING_FRAMES = 12,
    FRAMES_OF_EXIT = 3 /* exit, and the two that call it when main returns */
};

typedef struct {
    Frame frame;
    const Rule *rule;
    uint64_t sp, bp; /* bp is 0 while it is not known */
} Position;

/* Moves to the caller, if the frame ends in a return address. */
static bool step(Thread *thread, Position *at)
{
    const Rule *rule = at->rule;
    const uint64_t base = rule->top == TOP_FROM_SP ? at->sp : rule->top == TOP_FROM_BP ? at->bp : 0;
    Position caller = {.sp = base + rule->top_offset, .bp = at->bp};
    uint64_t address;
    if (!base || caller.sp <= at->sp || !thread_read_word(thread, caller.sp - WORD, &address) ||
        (rule->saved_bp && !thread_read_word(thread, caller.sp + rule->saved_bp, &caller.bp)) ||
        !thread_locate(thread, address, &caller.frame))
        return false;
    caller.rule = rule_at(caller.frame);
    if (caller.rule->call == CALL_NONE && caller.frame.module->elf)
        return false;
    *at = caller;
    return true;
}

static bool calls_by_name(const Position *caller, const Position *callee)
{
    return caller->rule->call == CALL_DIRECT && caller->frame.module == callee->frame.module &&
           caller->rule->callee == callee->rule->function;
}

/* Follows the callers outward from a guess at rbp, and gives the stack pointer that it reached.
 * 0 if it comes to a call that is not of the function below it. */
static uint64_t vouch(Thread *thread, Position at)
{
    for (int i = 0; i < VOUCHING_FRAMES && at.rule->top != TOP_OF_STACK; i++) {
        const Position callee = at;
        if (!step(thread, &at) ||
            !(calls_by_name(&at, &callee) || (i > 0 && at.rule->call == CALL_INDIRECT)))
            return 0;
    }
    return at.sp;
}

/* 0 unless it is certain. A frame's unused space holds the return addresses of calls long over, so
 * a search counts only if every call of the function names it, and just one such call fits. */
static uint64_t recover_bp(Thread *thread, Position at)
{
    at.bp = (at.sp + at.rule->least_size + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
    if (at.rule->has_fixed_size)
        return at.bp;
    if (!at.rule->is_only_called_directly)
        return 0;
    uint64_t found = 0, word;
    for (uint64_t end = at.bp + SEARCH_BYTES;
         at.bp + WORD < end && thread_read_word(thread, at.bp + WORD, &word);
         at.bp += STACK_ALIGNMENT) {
        const uint64_t reached = thread_has_code_at(thread, word) ? vouch(thread, at) : 0;
        if (!reached)
            continue;
        if (found)
            return 0;
        found = at.bp;
        end = reached;
    }
    return found;
}

static void collect(Thread *thread, uint64_t sp, uint64_t pc, Stack *stack)
{
    Position at = {.sp = sp};
    stack->count = 0;
    if (!thread_locate(thread, pc, &at.frame))
        return;
    at.rule = rule_at(at.frame);
    if (!at.rule->follows_syscall) {
        thread_doubt(thread);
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
    while (thread_refresh(thread));
    drop_runtime_frames(stack);
    return thread_failure(thread) ?: stack->count ? 0 : ENOEXEC;
}
