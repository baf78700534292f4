#include "workloads/wal/fiber.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define UNDER_ASAN(call) call
#else
#define UNDER_ASAN(call)
#endif

enum { STACK_SIZE = 256 << 10, GUARD_SIZE = 64 << 10 };

struct Fiber {
    ucontext_t registers;
    void (*run)(void *);
    void *context;
    char *mapping; /* the guard, then the stack */
    /* For AddressSanitizer. */
    const void *stack;
    size_t stack_size;
    void *fake_stack;
};

/* makecontext can pass no pointer. */
static _Thread_local Fiber *leaving, *entering;

static void arrive(void)
{
    UNDER_ASAN(__sanitizer_finish_switch_fiber(entering->fake_stack, &leaving->stack,
                                               &leaving->stack_size));
}

static void begin(void)
{
    arrive();
    entering->run(entering->context);
    g_assert_not_reached();
}

Fiber *fiber_new(void (*run)(void *), void *context)
{
    Fiber *fiber = g_new(Fiber, 1);
    *fiber = (Fiber){.run = run, .context = context};
    if (!run)
        return fiber;
    fiber->mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->mapping == MAP_FAILED || mprotect(fiber->mapping, GUARD_SIZE, PROT_NONE) != 0)
        g_error("there is no memory for a stack");
    fiber->stack = fiber->mapping + GUARD_SIZE;
    fiber->stack_size = STACK_SIZE;
    getcontext(&fiber->registers);
    fiber->registers.uc_stack =
        (stack_t){.ss_sp = fiber->mapping + GUARD_SIZE, .ss_size = STACK_SIZE};
    makecontext(&fiber->registers, begin, 0);
    return fiber;
}

void fiber_free(Fiber *fiber)
{
    if (fiber->mapping) {
        UNDER_ASAN(__asan_unpoison_memory_region(fiber->mapping + GUARD_SIZE, STACK_SIZE));
        munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
    }
    g_free(fiber);
}

/* Not swapcontext, of which AddressSanitizer warns even when it is told of the switch. */
void fiber_switch(Fiber *from, Fiber *to)
{
    volatile bool is_back = false;
    getcontext(&from->registers);
    if (is_back) {
        arrive();
        return;
    }
    is_back = true;
    leaving = from;
    entering = to;
    UNDER_ASAN(__sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_size));
    setcontext(&to->registers);
}
