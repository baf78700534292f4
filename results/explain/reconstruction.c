#include "results/explain/reconstruction.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "crashgen/model/recipe.h"
#include "trace/disk/export.h"

static bool rebuild(Replica *replica, GError **error)
{
    const StoredOutcome *outcome = replica->outcome;
    const Model *model = model_named(outcome->model, error);
    if (!model || !(replica->effects = effects_new(outcome->trace, outcome->sector, error)))
        return false;
    GArray *losses = recipe_read(replica->effects, outcome->cut, outcome->recipe, error);
    if (!losses)
        return false;
    effects_drop_syncs(replica->effects, replica->parent ? NULL : outcome->dropped_syncs);
    replica->plan = plan_new(replica->effects, model);
    replica->cursor = cursor_new(outcome->trace);
    replica->state = state_new(replica->effects, &replica->cursor, outcome->cut, losses);
    return !outcome->patch || state_patch(replica->state, outcome->patch, error);
}

static Replica *load(Results *results, int64_t id, unsigned depth, GError **error)
{
    g_autoptr(Replica) replica = g_new0(Replica, 1);
    const int64_t parent = depth < MAX_CUTS ? results_parent_of(results, id) : 0;
    if (parent && !(replica->parent = load(results, parent, depth + 1, error)))
        return NULL;
    replica->outcome =
        results_load_outcome(results, id, parent ? &replica->parent->state->tree : NULL, error);
    return replica->outcome && rebuild(replica, error) ? g_steal_pointer(&replica) : NULL;
}

Replica *replica_load(Results *results, int64_t id, GError **error)
{
    return load(results, id, 1, error);
}

void replica_free(Replica *replica)
{
    g_clear_pointer(&replica->state, state_free);
    cursor_clear(&replica->cursor);
    g_clear_pointer(&replica->plan, plan_free);
    g_clear_pointer(&replica->effects, effects_free);
    g_clear_pointer(&replica->outcome, stored_outcome_free);
    g_clear_pointer(&replica->parent, replica_free);
    g_free(replica);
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

/* Somebody else's file must not be able to plant a program that runs as its owner. */
static void drop_privilege_bits(Tree *tree)
{
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        const uint32_t mode = tree_inode(tree, ino)->mode;
        if (S_ISREG(mode) && mode & (S_ISUID | S_ISGID))
            tree_edit(tree, ino)->mode &= ~(uint32_t)(S_ISUID | S_ISGID);
    }
}

bool replica_write_out(const Replica *replica, const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0755) != 0)
        return fail_errno(error, "--into: cannot make the directory %s", path);
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = directory < 0 ? NULL : file_list(directory);
    if (names && names->len)
        return fail(error, "--into: %s is not empty", path);
    if (!names || !write_acks(&replica->state->tree, directory))
        return fail_errno(error, "--into: cannot write in %s", path);
    drop_privilege_bits(&replica->state->tree);
    if (!tree_export(NULL, &replica->state->tree, directory, path, error))
        return false;
    note("the state of outcome %" PRId64 " is in %s", replica->outcome->id, path);
    return true;
}
