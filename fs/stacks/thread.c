#include "fs/stacks/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/uio.h>

#include "fs/stacks/maps.h"

enum {
    OPEN_LIMIT = 128,
    PAGE = 4096,
    KEPT_PAGES = 4,
    QUICK_ATTEMPTS = 20,
    ATTEMPTS = 5000,
    PAUSE_MICROSECONDS = 20
};

typedef struct {
    uint64_t visit, address;
    uint8_t bytes[PAGE];
} Page;

struct Threads {
    GHashTable *by_id;
    Modules *modules;
    uint64_t visit; /* counts them */
    Page pages[KEPT_PAGES];
};

struct Thread {
    Threads *all;
    uint32_t id;
    Fd call_file; /* stops working when the thread ends, so a reused id is noticed */
    Maps *maps;
    bool has_fresh_maps, doubts_maps;
    int failure;
};

static void thread_free(void *context)
{
    Thread *thread = context;
    fd_close(&thread->call_file);
    maps_free(thread->maps);
    g_free(thread);
}

Threads *threads_new(void)
{
    Threads *threads = g_new0(Threads, 1);
    threads->by_id = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    threads->modules = modules_new();
    return threads;
}

void threads_free(Threads *threads)
{
    g_hash_table_unref(threads->by_id);
    modules_free(threads->modules);
    g_free(threads);
}

static Thread *add_thread(Threads *threads, uint32_t id)
{
    if (g_hash_table_size(threads->by_id) >= OPEN_LIMIT)
        g_hash_table_remove_all(threads->by_id);
    g_autofree char *path = g_strdup_printf("/proc/%u/syscall", id);
    const Fd call_file = open(path, O_RDONLY | O_CLOEXEC);
    if (call_file < 0)
        return NULL;
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){.all = threads, .id = id, .call_file = call_file, .maps = maps_new(id)};
    g_hash_table_insert(threads->by_id, GUINT_TO_POINTER(id), thread);
    return thread;
}

/* The file has the call's number and arguments, then sp and pc. A request can reach us before its
 * thread has gone to sleep, and until then the file says "running". */
static bool read_registers(const Thread *thread, uint64_t *sp, uint64_t *pc)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        char call[256] = "";
        if (pread(thread->call_file, call, sizeof call - 1, 0) < 0)
            return false;
        if (g_ascii_isdigit(*call)) {
            char *last = strrchr(call, ' ');
            *pc = strtoull(last, NULL, 16);
            *last = '\0';
            *sp = strtoull(strrchr(call, ' '), NULL, 16);
            return true;
        }
        if (!g_str_has_prefix(call, "running"))
            break;
        if (attempt < QUICK_ATTEMPTS)
            sched_yield();
        else
            g_usleep(PAUSE_MICROSECONDS);
    }
    errno = EAGAIN;
    return false;
}

Thread *threads_visit(Threads *threads, uint32_t id, uint64_t *sp, uint64_t *pc)
{
    threads->visit++;
    Thread *thread = g_hash_table_lookup(threads->by_id, GUINT_TO_POINTER(id));
    if (!thread || !read_registers(thread, sp, pc)) {
        thread = !thread || errno == ESRCH ? add_thread(threads, id) : NULL;
        if (!thread || !read_registers(thread, sp, pc))
            return NULL;
    }
    thread->has_fresh_maps = thread->doubts_maps = false;
    thread->failure = 0;
    return thread;
}

static bool read_page(Thread *thread, uint64_t address, Page *page)
{
    /* Reading a page of a file might be a request to the mount. */
    const Mapping *mapping = maps_find(thread->maps, address);
    if (!mapping || mapping->inode) {
        thread_doubt(thread);
        return false;
    }
    const struct iovec ours = {page->bytes, PAGE}, theirs = {(void *)(uintptr_t)address, PAGE};
    if (process_vm_readv((pid_t)thread->id, &ours, 1, &theirs, 1, 0) != PAGE) {
        thread->failure = errno == EFAULT ? 0 : errno;
        return false;
    }
    page->visit = thread->all->visit;
    page->address = address;
    return true;
}

bool thread_read_word(Thread *thread, uint64_t address, uint64_t *word)
{
    const uint64_t offset = address % PAGE;
    Page *page = &thread->all->pages[address / PAGE % KEPT_PAGES];
    const bool is_kept = page->visit == thread->all->visit && page->address == address - offset;
    if (offset + sizeof *word > PAGE || !(is_kept || read_page(thread, address - offset, page)))
        return false;
    memcpy(word, page->bytes + offset, sizeof *word);
    return true;
}

bool thread_has_code_at(const Thread *thread, uint64_t address)
{
    const Mapping *mapping = maps_find(thread->maps, address);
    return mapping && mapping->is_code;
}

bool thread_locate(Thread *thread, uint64_t address, Frame *frame)
{
    Mapping *mapping = maps_find(thread->maps, address);
    if (!mapping || !mapping->is_code) {
        thread_doubt(thread);
        return false;
    }
    if (!mapping->inode)
        return false;
    /* After dlclose or exec, other code can lie at the very same addresses. The runtime is spared
     * the check: it moves only at exec, which the program's own frames then show. */
    const bool is_trusted = thread->has_fresh_maps || mapping->last_checked == thread->all->visit ||
                            (mapping->module && mapping->module->is_runtime);
    if (!is_trusted && !maps_still_hold(thread->maps, mapping)) {
        thread_doubt(thread);
        return false;
    }
    mapping->last_checked = thread->all->visit;
    frame->module = maps_module(thread->maps, mapping, thread->all->modules);
    frame->address =
        module_address(frame->module, address - mapping->addresses.from + mapping->file_offset);
    return true;
}

void thread_doubt(Thread *thread)
{
    thread->doubts_maps = true;
}

bool thread_refresh(Thread *thread)
{
    if (!thread->doubts_maps || thread->has_fresh_maps)
        return false;
    thread->has_fresh_maps = true;
    thread->failure = maps_read(thread->maps) ? 0 : errno;
    return true;
}

int thread_failure(const Thread *thread)
{
    return thread->failure;
}
