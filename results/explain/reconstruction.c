#include "results/explain/reconstruction.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "crashgen/campaign/sources.h"
#include "crashgen/model/recipe.h"
#include "trace/disk/gather.h"

static bool rebuild(Reconstruction *rebuilt, GError **error)
{
    const StoredOutcome *outcome = rebuilt->outcome;
    if (!source_named(outcome->model, &rebuilt->source, error))
        return false;
    rebuilt->effects = effects_on_medium(
        outcome->trace, (Medium){.sector = outcome->sector, .has_garbage = outcome->has_garbage},
        error);
    if (!rebuilt->effects)
        return false;
    GArray *losses = recipe_read(rebuilt->effects, outcome->cut, outcome->recipe, error);
    if (!losses)
        return false;
    if (outcome->dropped_syncs && !rebuilt->parent) {
        rebuilt->baseline = plan_new(rebuilt->effects, rebuilt->source.model);
        effects_drop_syncs(rebuilt->effects, outcome->dropped_syncs);
    }
    rebuilt->plan = plan_new(rebuilt->effects, rebuilt->source.model);
    rebuilt->cursor = cursor_new(outcome->trace);
    rebuilt->state = state_new(rebuilt->effects, &rebuilt->cursor, outcome->cut, losses);
    return !outcome->patch || state_patch(rebuilt->state, outcome->patch, error);
}

static Reconstruction *load(Results *results, int64_t id, unsigned depth, GError **error)
{
    g_autoptr(Reconstruction) rebuilt = g_new0(Reconstruction, 1);
    const int64_t parent = depth < MAX_CUTS ? results_parent_of(results, id) : 0;
    rebuilt->parent = parent ? load(results, parent, depth + 1, error) : NULL;
    if (parent && !rebuilt->parent)
        return NULL;
    rebuilt->outcome =
        results_load_outcome(results, id, parent ? &rebuilt->parent->state->tree : NULL, error);
    return rebuilt->outcome && rebuild(rebuilt, error) ? g_steal_pointer(&rebuilt) : NULL;
}

Reconstruction *reconstruction_load(Results *results, int64_t id, GError **error)
{
    return load(results, id, 1, error);
}

void reconstruction_free(Reconstruction *rebuilt)
{
    g_clear_pointer(&rebuilt->state, state_free);
    cursor_clear(&rebuilt->cursor);
    g_clear_pointer(&rebuilt->plan, plan_free);
    g_clear_pointer(&rebuilt->baseline, plan_free);
    g_clear_pointer(&rebuilt->effects, effects_free);
    g_clear_pointer(&rebuilt->outcome, stored_outcome_free);
    g_clear_pointer(&rebuilt->parent, reconstruction_free);
    g_free(rebuilt);
}

static bool write_acks(const Tree *tree, Fd directory)
{
    const Inode *acks = tree_inode(tree, INO_ACKS);
    g_autofree char *text = inode_text(acks);
    g_auto(Fd) fd =
        acks->size ? openat(directory, ACKS_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)
                   : -1;
    return !acks->size || file_write_at(fd, text, acks->size, 0);
}

#define CAPABILITIES "security.capability"

/* Somebody else's file must not be able to plant a program that runs as its owner. */
static void drop_privilege_bits(Tree *tree)
{
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        const uint32_t mode = tree_inode(tree, ino)->mode;
        if (S_ISREG(mode) && mode & (S_ISUID | S_ISGID))
            tree_edit(tree, ino)->mode &= ~(uint32_t)(S_ISUID | S_ISGID);
        if (inode_xattr(tree_inode(tree, ino), CAPABILITIES))
            inode_set_xattr(tree_edit(tree, ino), (Xattr){.name = CAPABILITIES});
    }
}

/* A directory that was there is the user's: its owner, mode and attributes stay. */
static void keep_attributes(Tree *tree, const struct stat *real)
{
    Inode *root = tree_edit(tree, INO_ROOT);
    root->mode = real->st_mode;
    root->uid = real->st_uid;
    root->gid = real->st_gid;
    while (map_ceiling(root->xattrs, &(uint64_t){0})) {
        const Xattr *xattr = map_ceiling(root->xattrs, &(uint64_t){0});
        inode_set_xattr(root, (Xattr){.name = xattr->name});
    }
}

bool reconstruction_write_out(const Reconstruction *rebuilt, const char *path, GError **error)
{
    struct stat real;
    if (stat(path, &real) == 0)
        keep_attributes(&rebuilt->state->tree, &real);
    if (g_mkdir_with_parents(path, 0755) != 0)
        return fail_errno(error, "--into: cannot make the directory %s", path);
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = directory < 0 ? NULL : file_list(directory);
    if (names && names->len)
        return fail(error, "--into: %s is not empty", path);
    if (!names || !write_acks(&rebuilt->state->tree, directory))
        return fail_errno(error, "--into: cannot write in %s", path);
    drop_privilege_bits(&rebuilt->state->tree);
    if (!tree_export_all(rebuilt->outcome->trace, &rebuilt->state->tree, directory, path, error))
        return false;
    note("the state of outcome %" PRId64 " is in %s", rebuilt->outcome->id, path);
    return true;
}
