#include "fs/stacks/thread.h"

#include <string.h>
#include <sys/uio.h>

#include "fs/stacks/maps.h"

enum { OPEN_LIMIT = 128, PAGE = 4096, KEPT_PAGES = 4 };

typedef struct {
    uint64_t visit, address;
    uint8_t bytes[PAGE];
} Page;

struct Threads {
    GHashTable *by_id;
    Modules *modules;
    uint64_t visit; /* the number of the current one */
    Page pages[KEPT_PAGES];
};

struct Thread {
    Threads *all;
    uint32_t id;
    Fd call_file;
    Maps *maps;
    bool has_fresh_maps, has_invalid_maps;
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
    const Fd call_file = blocked_call_open(id);
    if (call_file < 0)
        return NULL;
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){.all = threads, .id = id, .call_file = call_file, .maps = maps_new(id)};
    g_hash_table_insert(threads->by_id, GUINT_TO_POINTER(id), thread);
    return thread;
}

static Thread *find_blocked_thread(Threads *threads, uint32_t id, BlockedCall *call)
{
    Thread *thread = g_hash_table_lookup(threads->by_id, GUINT_TO_POINTER(id));
    if (thread && blocked_call_read(thread->call_file, call))
        return thread;
    if (thread && errno != ESRCH)
        return NULL;
    /* The id is new to us, or has passed to another thread. */
    thread = add_thread(threads, id);
    if (!thread)
        return NULL;
    return blocked_call_read(thread->call_file, call) ? thread : NULL;
}

Thread *threads_visit(Threads *threads, uint32_t id, BlockedCall *call)
{
    threads->visit++;
    Thread *thread = find_blocked_thread(threads, id, call);
    if (!thread)
        return NULL;
    thread->has_fresh_maps = thread->has_invalid_maps = false;
    thread->failure = 0;
    return thread;
}

static bool read_page(Thread *thread, uint64_t address, Page *page)
{
    g_assert(address % PAGE == 0);
    /* Reading a page of a file might be a request to the mount. */
    const Region *region = maps_find(thread->maps, address);
    if (!region || region->mapping.inode) {
        thread_invalidate_maps(thread);
        return false;
    }
    const struct iovec ours = {.iov_base = page->bytes, .iov_len = PAGE};
    const struct iovec theirs = {.iov_base = (void *)(uintptr_t)address, .iov_len = PAGE};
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
    if (offset + sizeof *word > PAGE)
        return false;
    if (!is_kept && !read_page(thread, address - offset, page))
        return false;
    memcpy(word, page->bytes + offset, sizeof *word);
    return true;
}

bool thread_has_code_at(const Thread *thread, uint64_t address)
{
    const Region *region = maps_find(thread->maps, address);
    return region && region->mapping.is_code;
}

bool thread_locate(Thread *thread, uint64_t address, Frame *frame)
{
    Region *region = maps_find(thread->maps, address);
    if (!region || !region->mapping.is_code) {
        thread_invalidate_maps(thread);
        return false;
    }
    if (!region->mapping.inode)
        return false;
    /* After dlclose or exec, other code can lie at the very same addresses. The runtime is spared
     * the check: it moves only at exec, which the program's own frames then show. */
    const bool is_trusted = thread->has_fresh_maps || region->last_checked == thread->all->visit ||
                            (region->module && region->module->is_runtime);
    if (!is_trusted && !maps_still_hold(thread->maps, region)) {
        thread_invalidate_maps(thread);
        return false;
    }
    region->last_checked = thread->all->visit;
    frame->module = maps_module(thread->maps, region, thread->all->modules);
    frame->address = module_address(frame->module, address - region->mapping.addresses.from +
                                                       region->mapping.file_offset);
    return true;
}

void thread_invalidate_maps(Thread *thread)
{
    thread->has_invalid_maps = true;
}

bool thread_reload_maps(Thread *thread)
{
    if (!thread->has_invalid_maps || thread->has_fresh_maps)
        return false;
    thread->has_fresh_maps = true;
    thread->failure = maps_read(thread->maps) ? 0 : errno;
    return true;
}

int thread_failure(const Thread *thread)
{
    return thread->failure;
}
