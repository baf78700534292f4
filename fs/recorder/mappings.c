#include "fs/recorder/mappings.h"

#include <fcntl.h>
#include <signal.h>

#include "fs/fuse/fs.h"
#include "fs/process/memory_map.h"
#include "fs/process/mmap_watch.h"
#include "fs/process/status.h"
#include "util/array.h"

enum {
    MAX_PROCESSES = 256, /* each costs a descriptor */
    MAX_THREADS = 4096,
    MAX_NEWCOMERS = 64,
    MAX_UNSEEN = 64,
};

typedef struct {
    Range addresses;
    Ino ino;
    bool is_writable;
    bool is_dirtiable; /* mprotect can make it writable unseen */
} MappedFile;

/* One mapping can take the place of another and leave the size as it was, as when a log moves on
 * to its next segment. So those that are known are looked at even then. */
typedef enum { SCAN_NOTHING, SCAN_KNOWN, SCAN_ALL } Scan;

typedef struct {
    Fd statm;
    uint64_t shared_size; /* its pages that are not private data, as last seen */
    MmapCounts counts;    /* as they were then */
    Scan due;
    bool is_user, is_opaque;
    GArray *files; /* of MappedFile */
} Process;

struct Mappings {
    const GArray *volumes;
    GHashTable *processes; /* by id */
    GHashTable *leaders;   /* thread to process id */
    GQueue unseen;      /* inodes that were written back though no map showed them, latest first */
    GHashTable *mapped; /* those, and all that the maps show */
    MmapWatch *watch;
    Fd loadavg;
    uint32_t last_born;
    bool has_changed, is_due;
};

static void process_free(void *pointer)
{
    Process *process = pointer;
    fd_close(&process->statm);
    g_array_unref(process->files);
    g_free(process);
}

static uint32_t read_last_born(const Mappings *mappings)
{
    char text[128] = "";
    const char *last =
        pread(mappings->loadavg, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

static bool is_of_volume(const void *volumes, dev_t device)
{
    ARRAY_EACH (const Mounted, volume, (const GArray *)volumes)
        if (device == volume->device)
            return true;
    return false;
}

Mappings *mappings_new(const GArray *volumes)
{
    Mappings *mappings = g_new(Mappings, 1);
    *mappings = (Mappings){.volumes = volumes,
                           .processes = g_hash_table_new_full(NULL, NULL, NULL, process_free),
                           .leaders = g_hash_table_new(NULL, NULL),
                           .mapped = g_hash_table_new(NULL, NULL),
                           .watch = mmap_watch_new(is_of_volume, volumes),
                           .loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC)};
    mappings->last_born = read_last_born(mappings);
    return mappings;
}

void mappings_free(Mappings *mappings)
{
    g_hash_table_unref(mappings->processes);
    g_hash_table_unref(mappings->leaders);
    g_hash_table_unref(mappings->mapped);
    g_queue_clear(&mappings->unseen);
    mmap_watch_free(mappings->watch);
    fd_close(&mappings->loadavg);
    g_free(mappings);
}

/* True if the process has ended. statm takes no lock, unlike the map. */
static gboolean glance(void *id, void *pointer, void *context)
{
    enum { SIZE, DATA = 5, FIELDS };
    Mappings *mappings = context;
    Process *process = pointer;
    const MmapCounts before = process->counts;
    process->counts = mmap_watch_count(mappings->watch);
    if (process->counts.events == before.events)
        return false;
    char text[128] = "", *rest = text;
    if (pread(process->statm, text, sizeof text - 1, 0) <= 0) {
        mappings->has_changed |= process->files->len > 0;
        return true;
    }
    uint64_t fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = strtoull(rest, &rest, 10);
    if (fields[SIZE] - fields[DATA] != process->shared_size ||
        process->counts.wanted != before.wanted)
        process->due = SCAN_ALL;
    else if (process->files->len)
        process->due = MAX(process->due, SCAN_KNOWN);
    process->shared_size = fields[SIZE] - fields[DATA];
    mappings->is_due |= process->due != SCAN_NOTHING;
    return false;
}

static gboolean is_dispensable(void *id, void *process, void *unused)
{
    return !((const Process *)process)->files->len;
}

static Process *add_process(Mappings *mappings, uint32_t id)
{
    if (g_hash_table_size(mappings->processes) >= MAX_PROCESSES)
        g_hash_table_foreach_remove(mappings->processes, glance, mappings);
    if (g_hash_table_size(mappings->processes) >= MAX_PROCESSES)
        g_hash_table_foreach_remove(mappings->processes, is_dispensable, NULL);
    Process *process = g_new(Process, 1);
    *process = (Process){.statm = proc_open(id, "statm"), .files = ARRAY_NEW(MappedFile)};
    g_hash_table_insert(mappings->processes, GUINT_TO_POINTER(id), process);
    return process;
}

static Process *process_of(const Mappings *mappings, uint32_t thread)
{
    return g_hash_table_lookup(mappings->processes,
                               g_hash_table_lookup(mappings->leaders, GUINT_TO_POINTER(thread)));
}

bool mappings_glance_at(Mappings *mappings, uint32_t thread)
{
    Process *process = process_of(mappings, thread);
    if (process && !glance(NULL, process, mappings))
        return mappings->is_due;
    if (process) /* the id has been used again */
        g_hash_table_remove(mappings->processes,
                            g_hash_table_lookup(mappings->leaders, GUINT_TO_POINTER(thread)));
    if (g_hash_table_size(mappings->leaders) >= MAX_THREADS)
        g_hash_table_remove_all(mappings->leaders);
    const uint32_t id = (uint32_t)proc_status_number(thread, "Tgid", 10);
    if (!id)
        return mappings->is_due;
    g_hash_table_insert(mappings->leaders, GUINT_TO_POINTER(thread), GUINT_TO_POINTER(id));
    process = process_of(mappings, thread) ?: add_process(mappings, id);
    process->is_user = true;
    glance(NULL, process, mappings);
    return mappings->is_due;
}

/* Where all that it needs is in the kernel's cache, a process can map a file with no request. */
static void add_newcomers(Mappings *mappings)
{
    const uint32_t last = read_last_born(mappings);
    for (uint32_t id = last; id != mappings->last_born && id > 1 && last - id < MAX_NEWCOMERS; id--)
        if (!g_hash_table_contains(mappings->processes, GUINT_TO_POINTER(id)) &&
            tgkill((pid_t)id, (pid_t)id, 0) == 0)
            add_process(mappings, id);
    mappings->last_born = last;
}

bool mappings_glance_at_all(Mappings *mappings, bool newcomers)
{
    if (newcomers)
        add_newcomers(mappings);
    g_hash_table_foreach_remove(mappings->processes, glance, mappings);
    return mappings->is_due;
}

bool mappings_need_scan(const Mappings *mappings)
{
    return mappings->is_due;
}

static bool is_of_ours(const Mapping *mapping, const GArray *volumes)
{
    return mapping->is_shared && is_of_volume(volumes, mapping->device) &&
           mapping->inode != INO_CANARY;
}

/* NULL if the map may not be read. */
static GArray *read_files(const GArray *volumes, uint32_t id)
{
    g_autoptr(MemoryMap) map = memory_map_read(id);
    if (!map)
        return errno == EACCES || errno == EPERM ? NULL : ARRAY_NEW(MappedFile);
    GArray *files = ARRAY_NEW(MappedFile);
    ARRAY_EACH (const Mapping, mapping, map->mappings)
        if (is_of_ours(mapping, volumes))
            ARRAY_PUSH(files, MappedFile, .addresses = mapping->addresses,
                       .ino = (Ino)mapping->inode, .is_writable = mapping->is_writable,
                       .is_dirtiable = mapping_may_become_writable(id, mapping));
    return files;
}

static bool are_still_mapped(const GArray *known, const GArray *volumes, uint32_t id)
{
    g_autofree Range *parts = g_new(Range, known->len);
    for (guint i = 0; i < known->len; i++)
        parts[i] = g_array_index(known, MappedFile, i).addresses;
    g_autoptr(MemoryMap) map = memory_map_read_parts(id, parts, known->len);
    if (!map)
        return false;
    guint matched = 0;
    ARRAY_EACH (const Mapping, mapping, map->mappings) {
        if (!is_of_ours(mapping, volumes))
            continue;
        const MappedFile *file =
            matched < known->len ? &g_array_index(known, MappedFile, matched++) : NULL;
        if (!file || file->ino != mapping->inode || file->is_writable != mapping->is_writable ||
            file->addresses.to != mapping->addresses.to)
            return false;
    }
    return matched == known->len;
}

typedef struct {
    uint32_t id;
    GArray *known; /* NULL for SCAN_ALL */
} DueScan;

static void take_if_due(void *id, void *pointer, void *due)
{
    Process *process = pointer;
    if (process->due != SCAN_NOTHING)
        ARRAY_PUSH(due, DueScan, .id = GPOINTER_TO_UINT(id),
                   .known = process->due == SCAN_KNOWN ? g_array_ref(process->files) : NULL);
    process->due = SCAN_NOTHING;
}

void mappings_scan(Mappings *mappings, GMutex *mutex)
{
    g_autoptr(GArray) due = ARRAY_NEW(DueScan);
    g_mutex_lock(mutex);
    g_hash_table_foreach(mappings->processes, take_if_due, due);
    mappings->is_due = false;
    g_mutex_unlock(mutex);
    ARRAY_EACH (const DueScan, scan, due) {
        g_autoptr(GArray) known = scan->known;
        if (known && are_still_mapped(known, mappings->volumes, scan->id))
            continue;
        g_autoptr(GArray) files = read_files(mappings->volumes, scan->id);
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(mutex);
        Process *process = g_hash_table_lookup(mappings->processes, GUINT_TO_POINTER(scan->id));
        if (!process)
            continue;
        process->is_opaque = !files;
        mappings->has_changed |= process->files->len || (files && files->len);
        g_array_unref(process->files);
        process->files = files ? g_steal_pointer(&files) : ARRAY_NEW(MappedFile);
    }
}

void mappings_note_writeback(Mappings *mappings, Ino ino)
{
    if (!g_hash_table_add(mappings->mapped, GUINT_TO_POINTER(ino)))
        return;
    g_queue_push_head(&mappings->unseen, GUINT_TO_POINTER(ino));
    if (mappings->unseen.length > MAX_UNSEEN)
        g_queue_pop_tail(&mappings->unseen);
    mappings->has_changed = true;
}

GHashTable *mappings_take_dirtiable(Mappings *mappings)
{
    if (!mappings->has_changed)
        return NULL;
    mappings->has_changed = false;
    g_hash_table_remove_all(mappings->mapped);
    GHashTable *dirtiable = g_hash_table_new(NULL, NULL);
    for (const GList *each = mappings->unseen.head; each; each = each->next) {
        g_hash_table_add(dirtiable, each->data);
        g_hash_table_add(mappings->mapped, each->data);
    }
    GHashTableIter each;
    Process *process;
    for (g_hash_table_iter_init(&each, mappings->processes);
         g_hash_table_iter_next(&each, NULL, (gpointer *)&process);)
        ARRAY_EACH (const MappedFile, file, process->files) {
            g_hash_table_add(mappings->mapped, GUINT_TO_POINTER(file->ino));
            if (file->is_dirtiable)
                g_hash_table_add(dirtiable, GUINT_TO_POINTER(file->ino));
        }
    return dirtiable;
}

bool mappings_may_msync(const Mappings *mappings, uint32_t thread, Ino ino)
{
    const Process *process = process_of(mappings, thread);
    return g_hash_table_contains(mappings->mapped, GUINT_TO_POINTER(ino)) || !process ||
           process->is_opaque;
}

bool mappings_exist(const Mappings *mappings)
{
    return g_hash_table_size(mappings->mapped) > 0;
}

static gboolean is_blind_spot(void *id, void *process, void *unused)
{
    return ((const Process *)process)->is_user && ((const Process *)process)->is_opaque;
}

bool mappings_have_blind_spot(const Mappings *mappings)
{
    return g_hash_table_find(mappings->processes, is_blind_spot, NULL);
}
