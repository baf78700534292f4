#include "fs/writeback/write_back.h"

#include "fs/writeback/mark.h"
#include "fs/writeback/phases.h"

char *entry_path(const WriteBack *job, const Entry *entry)
{
    if (entry->ino == job->volume)
        return g_strdup(job->path);
    const bool is_new = tree_lookup(job->after, entry->dir_ino, entry->name) == entry->ino;
    g_autofree char *inner =
        tree_entry_path(is_new ? job->after : job->before, entry->dir_ino, entry->name);
    return name_is_volume(inner) ? g_steal_pointer(&inner)
                                 : g_build_filename(job->path, inner, NULL);
}

bool expect(WriteBack *job, bool ok, const Entry *entry)
{
    const int cause = errno;
    if (!ok && !job->error) {
        g_autofree char *path = entry_path(job, entry);
        error_set(&job->error, cause, "cannot write %s", path);
    }
    return ok;
}

Entry root_entry(const WriteBack *job)
{
    return (Entry){.dir = job->root,
                   .ino = job->volume,
                   .name = ".",
                   .old = tree_inode(job->before, job->volume),
                   .new = tree_inode(job->after, job->volume)};
}

void visit_entries(WriteBack *job, const Tree *tree, Ino dir, Fd fd, EntryVisitor *visit,
                   void *context)
{
    MAP_EACH (Edge, edge, tree_inode(tree, dir)->entries) {
        const Ino ino = edge.item->ino;
        if (job->error)
            return;
        if (!g_hash_table_contains(job->touched, GUINT_TO_POINTER(ino)))
            continue;
        const Entry entry = {.dir = fd,
                             .dir_ino = dir,
                             .ino = ino,
                             .name = edge.item->name,
                             .old = tree_inode(job->before, ino),
                             .new = tree_inode(job->after, ino)};
        g_assert(entry.new); /* an inode outlives its names */
        visit(job, &entry, context);
    }
}

bool entry_stays(const WriteBack *job, const Entry *entry)
{
    return entry->ino == job->volume || tree_lookup(job->before, entry->dir_ino, entry->name) ==
                                            tree_lookup(job->after, entry->dir_ino, entry->name);
}

bool entry_is_edited(const Entry *entry)
{
    const InodeDifference edits =
        DIFFERS_IN_ATTRIBUTES | DIFFERS_IN_CONTENT | DIFFERS_IN_ALLOCATION;
    return inode_compare(entry->old, entry->new) & edits ||
           entry->old->mtime != entry->new->mtime || entry->old->atime != entry->new->atime;
}

bool entry_gains_a_name(const WriteBack *job, const Entry *entry)
{
    MAP_EACH (Edge, link, entry->new->links)
        if (tree_lookup(job->before, link.item->ino, link.item->name) != entry->ino)
            return true;
    return false;
}

static void touch_upward(GHashTable *touched, const Tree *tree, const Inode *inode)
{
    MAP_EACH (Edge, link, inode ? inode->links : NULL) {
        if (name_is_volume(link.item->name))
            continue;
        g_hash_table_add(touched, GUINT_TO_POINTER(link.item->ino));
        touch_upward(touched, tree, tree_inode(tree, link.item->ino));
    }
}

static void touch(void *context, uint64_t ino, const void *before, const void *after)
{
    WriteBack *job = context;
    if (ino == INO_ACKS || ((const Inode *)after)->volume != job->volume ||
        (before && !inode_compare(before, after)))
        return;
    g_hash_table_add(job->touched, GUINT_TO_POINTER(ino));
    touch_upward(job->touched, job->before, before);
    touch_upward(job->touched, job->after, after);
}

static void run_phases(WriteBack *job)
{
    static void (*const phases[PHASES])(WriteBack *) = {[PHASE_TAKE_AWAY] = take_names_away,
                                                        [PHASE_UPDATE] = update_inodes,
                                                        [PHASE_PLACE] = place_names};
    if (!job->is_resumed)
        survey(job);
    for (Phase phase = 0; phase < PHASES && !job->error; phase++) {
        if (staging_has_done(job->staging, phase))
            continue;
        phases[phase](job);
        if (!job->error)
            staging_note_done(job, phase);
    }
}

/* The mark goes before the note that all was done: a mark alone would have it all done again. */
static bool clear_up(Fd root, Fd staging)
{
    g_auto(Unlocked) unlocked = directory_unlock(root);
    return (staging < 0 || staging_empty(staging)) && mark_remove(root) &&
           (staging < 0 || staging_remove(root, staging));
}

bool write_back(const Tree *before, const Tree *after, Ino volume, Fd directory, const char *path,
                GError **error)
{
    g_autoptr(GHashTable) touched = g_hash_table_new(NULL, NULL);
    WriteBack job = {.before = before,
                     .after = after,
                     .path = path,
                     .volume = volume,
                     .root = directory,
                     .staging = staging_open(directory),
                     .touched = touched};
    job.is_resumed = job.staging >= 0;
    const Entry root = root_entry(&job);
    expect(&job, job.is_resumed || errno == ENOENT, &root);
    map_diff(before->inodes, after->inodes, touch, &job);
    if (g_hash_table_size(touched) && !job.error)
        run_phases(&job);
    if (!job.error) {
        staging_tell_conflicts(&job);
        expect(&job, clear_up(directory, job.staging) && fsync(directory) == 0, &root);
    }
    fd_close(&job.staging);
    if (job.error)
        g_propagate_error(error, job.error);
    return !job.error;
}

bool write_back_is_unfinished(Fd directory)
{
    g_auto(Fd) staging = staging_open(directory);
    if (staging < 0)
        return errno != ENOENT;
    g_autoptr(GPtrArray) names = file_list(staging);
    const bool is_done = (names && !names->len) || staging_has_done(staging, PHASE_PLACE);
    return !is_done || !clear_up(directory, staging);
}
