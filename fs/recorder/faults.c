#include "fs/recorder/faults.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "util/array.h"
#include "util/quantity.h"

enum { LARGEST_ERRNO = 133 };

struct Injector {
    GArray *faults;
    GHashTable *full_disks; /* the threads and files whose next write is to fail */
    GThreadPool *holders;
    GMutex mutex; /* over the rest */
    GCond released;
    GHashTable *due; /* thread to its hold */
    unsigned held, releases;
    bool has_stopped;
    uint32_t last_thread; /* that was held, */
    gpointer last_span;   /* and for how long */
};

typedef struct {
    int64_t until;
    unsigned releases;
    void (*resume)(void *);
    void *context;
} Hold;

static void fault_clear(void *fault)
{
    g_free(((Fault *)fault)->glob);
}

GArray *faults_new(void)
{
    GArray *faults = ARRAY_NEW(Fault);
    g_array_set_clear_func(faults, fault_clear);
    return faults;
}

/* The parts that the pattern captures, from index 1: the operation, the glob, and more. */
static char **split_fault(const char *text, const char *pattern, const char *form, OpKind *kind,
                          GError **error)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(GStrv) parts =
        g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
    if (!parts)
        error_set(error, 0, "'%s' is not %s", text, form);
    else if (!(*kind = op_kind_named(parts[1])) || *kind == OP_FAILED_SYNC || *kind == OP_VOLUME)
        error_set(
            error, 0,
            "'%s' is not an operation, such as write, fsync, fdatasync, create, rename or unlink",
            parts[1]);
    else
        return g_steal_pointer(&parts);
    return NULL;
}

bool faults_add_stall(GArray *faults, const char *op_glob_duration, GError **error)
{
    Fault fault = {0};
    g_auto(GStrv) parts =
        split_fault(op_glob_duration, "^(\\w+):(?:\\./)?(.+):([^:]+)$",
                    "OP:GLOB:DURATION, such as rename:0*:300ms", &fault.kind, error);
    if (!parts || !parse_duration(parts[3], &fault.hold, error))
        return false;
    fault.glob = g_strdup(parts[2]);
    g_array_append_val(faults, fault);
    return true;
}

static bool parse_errno(const char *text, int *number, GError **error)
{
    for (*number = 1; *number <= LARGEST_ERRNO; ++*number) {
        g_autofree char *digits = g_strdup_printf("%d", *number);
        if (strcmp(text, digits) == 0 ||
            g_ascii_strcasecmp(text, strerrorname_np(*number) ?: "") == 0)
            return *number != ENOSYS || fail(error, "the kernel would take ENOSYS for success");
    }
    return fail(error, "'%s' is not an errno, such as EIO or ENOSPC, nor `short`", text);
}

bool faults_add_failure(GArray *faults, const char *op_glob_n_errno, GError **error)
{
    Fault fault = {.error = EIO};
    g_auto(GStrv) parts =
        split_fault(op_glob_n_errno, "^(\\w+):(?:\\./)?(.+?):(\\d+)(?::(\\w+))?$",
                    "OP:GLOB:N[:ERRNO], such as fsync:*.db:2:EIO", &fault.kind, error);
    if (!parts || !parse_count(parts[3], 1, INT32_MAX, &fault.nth, error))
        return false;
    fault.is_short = parts[4] && g_ascii_strcasecmp(parts[4], "short") == 0;
    if (fault.is_short && fault.kind != OP_WRITE)
        return fail(error, "only a write can be short");
    if (parts[4] && !parse_errno(fault.is_short ? "ENOSPC" : parts[4], &fault.error, error))
        return false;
    fault.glob = g_strdup(parts[2]);
    g_array_append_val(faults, fault);
    return true;
}

bool faults_have_failures(const GArray *faults)
{
    ARRAY_EACH (const Fault, fault, faults)
        if (fault->nth)
            return true;
    return false;
}

/* The run shows nothing about those. */
static void note_idle(const GArray *faults)
{
    ARRAY_EACH (const Fault, fault, faults)
        if (fault->matches < MAX(fault->nth, 1))
            note("--%s %s:%s never struck: %" PRIu64 " operations matched",
                 fault->hold ? "stall" : "fail", op_kind_name(fault->kind), fault->glob,
                 fault->matches);
}

static void sit_out(void *hold_pointer, void *injector_pointer)
{
    g_autofree Hold *hold = hold_pointer;
    Injector *injector = injector_pointer;
    g_mutex_lock(&injector->mutex);
    while (injector->releases == hold->releases &&
           g_cond_wait_until(&injector->released, &injector->mutex, hold->until)) {
    }
    injector->held -= injector->releases == hold->releases;
    g_mutex_unlock(&injector->mutex);
    hold->resume(hold->context);
}

Injector *injector_new(GArray *faults)
{
    ARRAY_EACH (Fault, fault, faults)
        fault->matches = 0;
    Injector *injector = g_new(Injector, 1);
    *injector = (Injector){.faults = faults,
                           .holders = g_thread_pool_new(sit_out, injector, -1, false, NULL),
                           .full_disks = g_hash_table_new(NULL, NULL),
                           .due = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&injector->mutex);
    g_cond_init(&injector->released);
    return injector;
}

void injector_free(Injector *injector)
{
    note_idle(injector->faults);
    injector_release(injector);
    g_thread_pool_free(injector->holders, false, true);
    g_hash_table_unref(injector->due);
    g_hash_table_unref(injector->full_disks);
    g_mutex_clear(&injector->mutex);
    g_cond_clear(&injector->released);
    g_free(injector);
}

/* In another volume a file goes by its absolute path, and by that through the link, or if there is
 * none by its path there. */
static bool is_match(const Fault *fault, const Tree *tree, const Mounted *volume, const Op *op)
{
    if (fault->kind != op->kind || tree_admit(tree, op) != 0)
        return false;
    g_autofree char *path = op->new_name ? tree_entry_path(tree, op->new_dir, op->new_name)
                            : op->name   ? tree_entry_path(tree, op->dir, op->name)
                                         : tree_path(tree, op_makes_inode(op) ? op->dir : op->ino);
    if (!path || fnmatch(fault->glob, path, 0) == 0)
        return path != NULL;
    if (!name_is_volume(path))
        return false;
    const char *inner = path + strlen(tree_link_of(tree, volume->root)->name);
    g_autofree char *linked = volume->link ? g_strconcat(volume->link, inner, NULL) : NULL;
    return fnmatch(fault->glob, linked ?: (*inner ? inner + 1 : "."), 0) == 0;
}

int injector_meet(Injector *injector, const Tree *tree, const Mounted *volume, Op *op)
{
    gpointer writer = GSIZE_TO_POINTER((gsize)op->pid << 32 | op->ino);
    int refusal =
        op->kind == OP_WRITE && g_hash_table_remove(injector->full_disks, writer) ? ENOSPC : 0;
    ARRAY_EACH (Fault, fault, injector->faults) {
        if (!is_match(fault, tree, volume, op))
            continue;
        const bool strikes = ++fault->matches == fault->nth;
        if (strikes && fault->is_short && op->length > 1 && !op_is_mapped_write(op)) {
            op->length /= 2;
            g_hash_table_add(injector->full_disks, writer);
        } else if (strikes) {
            refusal = fault->error;
        }
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&injector->mutex);
        if (fault->hold)
            g_hash_table_insert(injector->due, GUINT_TO_POINTER(op->pid),
                                GSIZE_TO_POINTER(fault->hold));
    }
    return refusal;
}

bool injector_hold(Injector *injector, uint32_t thread, void (*resume)(void *), void *context)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&injector->mutex);
    gpointer span;
    if (injector->has_stopped ||
        !g_hash_table_steal_extended(injector->due, GUINT_TO_POINTER(thread), NULL, &span))
        return false;
    const Hold hold = {g_get_monotonic_time() + (GTimeSpan)GPOINTER_TO_SIZE(span),
                       injector->releases, resume, context};
    injector->held++;
    injector->last_thread = thread;
    injector->last_span = span;
    g_thread_pool_push(injector->holders, g_memdup2(&hold, sizeof hold), NULL);
    return true;
}

unsigned injector_held_count(Injector *injector)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&injector->mutex);
    return injector->held;
}

static void release(Injector *injector, bool holds_again)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&injector->mutex);
    g_hash_table_remove_all(injector->due);
    if (holds_again && injector->held)
        g_hash_table_insert(injector->due, GUINT_TO_POINTER(injector->last_thread),
                            injector->last_span);
    injector->releases++;
    injector->held = 0;
    g_cond_broadcast(&injector->released);
}

void injector_release(Injector *injector)
{
    release(injector, false);
}

void injector_step(Injector *injector)
{
    release(injector, true);
}

void injector_stop_holding(Injector *injector)
{
    g_mutex_lock(&injector->mutex);
    injector->has_stopped = true;
    g_mutex_unlock(&injector->mutex);
    injector_release(injector);
}
