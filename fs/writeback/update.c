/* The second phase: every inode of the last tree is brought up to date. An original is edited in
 * place, so that it keeps its other names and all that the trace does not know of. Where there is
 * none that may be, a copy is made from the trace. */
#include <fcntl.h>

#include "fs/writeback/phases.h"
#include "trace/disk/export.h"

typedef struct {
    bool only_frees;    /* a first walk makes room for the second */
    GHashTable *edited; /* real inodes */
    GHashTable *copied; /* the tree's */
} Update;

static void make_copy(WriteBack *job, const Entry *entry, Update *update)
{
    if (update->only_frees || !g_hash_table_add(update->copied, GUINT_TO_POINTER(entry->ino)))
        return;
    const Real copy = staged_prepare(job, entry, STAGED_COPY);
    const bool is_directory = S_ISDIR(entry->new->mode);
    if (job->error || (copy.exists && is_directory))
        return;
    /* One from an earlier attempt may be unfinished. A directory gets its attributes once it is
     * filled. */
    expect(job,
           (!copy.exists || unlinkat(copy.dir, copy.name, 0) == 0) &&
               inode_create(entry->new, copy.dir, copy.name) &&
               (is_directory ||
                inode_export_attributes(NULL, entry->new, copy.dir, copy.name, entry->new->mode)),
           entry);
}

static bool edit_content(const Entry *entry, const Real *real)
{
    if (!S_ISREG(entry->new->mode) ||
        !(inode_compare(entry->old, entry->new) & (DIFFERS_IN_CONTENT | DIFFERS_IN_ALLOCATION)))
        return true;
    g_auto(Fd) fd = openat(real->dir, real->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && inode_export(entry->old, entry->new, fd);
}

/* False if it is not the workload's to edit. */
static bool edit(WriteBack *job, const Entry *entry, const Real *real, Update *update)
{
    gpointer identity = GSIZE_TO_POINTER(real->status.stx_ino);
    if (real->exists && !real->is_mount &&
        g_hash_table_lookup(update->edited, identity) == GUINT_TO_POINTER(entry->ino))
        return true;
    if (!real_may_be_edited(job, entry, real))
        return false;
    g_hash_table_insert(update->edited, identity, GUINT_TO_POINTER(entry->ino));
    if (inode_compare(entry->old, entry->new) &
        (DIFFERS_IN_CONTENT | DIFFERS_IN_ALLOCATION | DIFFERS_IN_XATTRS))
        real_unlock(job, entry, real, W_OK);
    /* A write of ours may have cleared the set-id bits, where the workload's did not. */
    const bool has_own_mode =
        !((real->status.stx_mode ^ entry->old->mode) & ACCESSPERMS) && job->is_resumed;
    const uint32_t mode = has_own_mode ? entry->new->mode : real->status.stx_mode;
    if (!job->error &&
        !expect(job,
                edit_content(entry, real) &&
                    inode_export_attributes(entry->old, entry->new, real->dir, real->name, mode),
                entry))
        real_relock(job, entry, real);
    real_keep_mode(job, entry, real);
    return true;
}

static Real find_original(WriteBack *job, const Entry *entry)
{
    return entry_stays(job, entry) ? real_find(job, entry, entry->dir, entry->name)
                                   : staged_find(job, entry, STAGED_ORIGINAL);
}

static void update_entry(WriteBack *job, const Entry *entry, void *context)
{
    Update *update = context;
    const bool is_directory = S_ISDIR(entry->new->mode);
    if (update->only_frees && !is_directory &&
        !(entry->old && entry->new->allocated < entry->old->allocated))
        return;
    const Real real = entry->old ? find_original(job, entry) : (Real){0};
    const bool is_missing = !real.exists && !entry_stays(job, entry);
    if (is_missing || (!is_directory && entry_is_edited(entry) && !edit(job, entry, &real, update)))
        make_copy(job, entry, update);
    if (!is_directory)
        return;
    g_auto(Fd) inner = real_enter(job, entry, &real);
    visit_entries(job, job->after, entry->ino, inner, update_entry, update);
    real_relock(job, entry, &real);
}

void update_inodes(WriteBack *job)
{
    g_autoptr(GHashTable) edited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) copied = g_hash_table_new(NULL, NULL);
    Update update = {.only_frees = true, .edited = edited, .copied = copied};
    const Entry root = root_entry(job);
    update_entry(job, &root, &update);
    update.only_frees = false;
    update_entry(job, &root, &update);
}
