#include "crashgen/sandbox/dangling.h"

#include <sys/stat.h>

struct Dangling {
    GHashTable *unmade;   /* paths that this run was not told of, and has not created in the copy */
    GHashTable *made;     /* the rest of those */
    GHashTable *harmless; /* what its trial left unmade; empty if it had none */
};

static GHashTable *paths_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Dangling *dangling_new(void)
{
    return g_memdup2(
        &(Dangling){.unmade = paths_new(), .made = paths_new(), .harmless = paths_new()},
        sizeof(Dangling));
}

void dangling_free(Dangling *self)
{
    g_hash_table_unref(self->unmade);
    g_hash_table_unref(self->made);
    g_hash_table_unref(self->harmless);
    g_free(self);
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool dangling_may_tell(Dangling *self, const char *missing)
{
    /* What exists is a file, where the link's path needs a directory. */
    if (g_hash_table_contains(self->harmless, missing) || exists(missing))
        return true;
    if (!g_hash_table_contains(self->made, missing))
        g_hash_table_add(self->unmade, g_strdup(missing));
    return false;
}

void dangling_note_name(Dangling *self, const Tree *copy, Ino dir, const char *name)
{
    if (!g_hash_table_size(self->unmade))
        return;
    g_autofree char *below = tree_entry_path(copy, dir, name);
    g_autofree char *path = g_canonicalize_filename(below ?: ".", "/");
    if (g_hash_table_remove(self->unmade, path))
        g_hash_table_add(self->made, g_steal_pointer(&path));
}

bool dangling_are_absent(const Dangling *self, GError **error)
{
    GHashTableIter each;
    const char *path;
    for (g_hash_table_iter_init(&each, self->harmless);
         g_hash_table_iter_next(&each, (gpointer *)&path, NULL);)
        if (exists(path))
            return fail(error,
                        "the checker has created %s, a real file to which a link in the state "
                        "leads, so other runs would see it. Let it open the link's own path",
                        path);
    return true;
}

bool dangling_end_run(Dangling *self, bool was_stopped)
{
    const bool is_trial =
        !was_stopped && !g_hash_table_size(self->harmless) && g_hash_table_size(self->unmade);
    g_hash_table_unref(self->harmless);
    self->harmless = self->unmade;
    self->unmade = paths_new();
    g_hash_table_remove_all(self->made);
    if (!is_trial)
        g_hash_table_remove_all(self->harmless);
    return is_trial;
}
