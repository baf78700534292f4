/* Reading another process's memory takes the lock on its memory map, which one of its threads may
 * hold while it waits for the filesystem, and nothing tells beforehand. So the server never does
 * it: a worker thread does, and if that blocks, the operation goes without a stack. */
#include "fs/stacks/stacks.h"

#include "fs/stacks/text.h"
#include "fs/stacks/worker.h"
#include "util/hash.h"

struct Stacks {
    Worker *worker;
    /* The worker writes these; they are read only after worker_run returns true. */
    Threads *threads;
    Stack found;
    int failure;

    GPtrArray *sites;    /* of Stack */
    GHashTable *numbers; /* of sites, by a hash of their frames */
    Symbols *symbols;
    GHashTable *reasons_given;
};

static void walk(void *context, uint32_t thread)
{
    Stacks *stacks = context;
#ifdef __x86_64__
    stacks->failure = stack_walk(stacks->threads, thread, &stacks->found);
#else
    stacks->failure = ENOEXEC;
#endif
}

Stacks *stacks_new(void)
{
    Stacks *stacks = g_new(Stacks, 1);
    *stacks = (Stacks){.threads = threads_new(),
                       .sites = g_ptr_array_new_with_free_func(g_free),
                       .numbers = hash_table_new(NULL),
                       .symbols = symbols_new(),
                       .reasons_given = g_hash_table_new(g_str_hash, g_str_equal)};
    stacks->worker = worker_new(walk, stacks);
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    worker_free(stacks->worker);
    g_hash_table_unref(stacks->reasons_given);
    symbols_free(stacks->symbols);
    g_hash_table_unref(stacks->numbers);
    g_ptr_array_unref(stacks->sites);
    threads_free(stacks->threads);
    g_free(stacks);
}

static const char *explain(int failure)
{
    switch (failure) {
    case EPERM:
    case EACCES:
        return "reading one takes the right to ptrace the program; run powercut as root";
    case ENOEXEC:
        return "they are read only from x86-64 programs whose C library is outside the mount";
    case EAGAIN:
        return "the thread was not waiting in a system call";
    default:
        return g_strerror(failure);
    }
}

static uint32_t number_site(Stacks *stacks, const Stack *stack)
{
    g_assert(stack->count > 0 && stack->count <= MAX_FRAMES);
    const Hash key = hash_bytes(stack->frames, stack->count * sizeof(Frame));
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->numbers, &key));
    if (known)
        return known;
    g_ptr_array_add(stacks->sites, g_memdup2(stack, sizeof *stack));
    g_hash_table_insert(stacks->numbers, hash_key(key), GUINT_TO_POINTER(stacks->sites->len));
    return stacks->sites->len;
}

uint32_t stacks_capture(Stacks *stacks, uint32_t thread)
{
    const bool is_done = worker_run(stacks->worker, thread);
    if (is_done && !stacks->failure)
        return number_site(stacks, &stacks->found);
    if (is_done && stacks->failure == ESRCH) /* the kernel's own thread, or one that is ending */
        return 0;
    const char *reason =
        is_done ? explain(stacks->failure) : "the program's memory was locked at the time";
    if (g_hash_table_add(stacks->reasons_given, (void *)reason))
        note("some operations have no call stack: %s", reason);
    return 0;
}

uint32_t stacks_count(const Stacks *stacks)
{
    return stacks->sites->len;
}

char *stacks_describe(Stacks *stacks, uint32_t site)
{
    g_assert(site >= 1 && site <= stacks_count(stacks));
    return symbols_describe(stacks->symbols, stacks->sites->pdata[site - 1]);
}
