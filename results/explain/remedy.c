#include "results/explain/remedy.h"

#include "crashgen/model/durability.h"

typedef struct {
    const Plan *plan;
    const Tree *tree; /* intact, at the cut */
    Seq seq;
    const Op *op;
    const Effect *times; /* if only those are lost */
    GString *text;
} Advice;

static bool suffice(const Advice *advice, Syncs syncs)
{
    const Effects *effects = advice->plan->effects;
    if (advice->times)
        return syncs_suffice(advice->plan->model, advice->times, advice->op, syncs);
    EFFECTS_OF_OP (id, effects, advice->seq)
        if (!syncs_suffice(advice->plan->model, effect_at(effects, id), advice->op, syncs))
            return false;
    return true;
}

static void say(const Advice *advice, const char *before, Ino ino, const char *after)
{
    g_autofree char *path = tree_path(advice->tree, ino);
    g_string_append_printf(advice->text, "%s%s%s", before, path ?: "(since removed)", after);
}

static void advise_on_file(const Advice *advice, const char *lead)
{
    g_string_append(advice->text, lead);
    say(advice,
        suffice(advice, SYNC_FILE_DATA) ? "an fsync or fdatasync of "
                                        : "an fsync (not fdatasync) of ",
        advice->op->ino, "");
}

static void advise_on_name(const Advice *advice)
{
    const Op *op = advice->op;
    const bool moves = op_has_new_name(op) && op->dir != op->new_dir;
    const bool needs_old = moves && !suffice(advice, SYNC_DIRECTORY | SYNC_FILE | SYNC_OTHER_FILE);
    const bool needs_both = needs_old || (moves && !suffice(advice, SYNC_DIRECTORY) &&
                                          suffice(advice, SYNC_DIRECTORY | SYNC_OLD_DIRECTORY));
    const Syncs directories = SYNC_DIRECTORY | (needs_both ? SYNC_OLD_DIRECTORY : 0);
    say(advice, needs_both ? "an fsync of the directories '" : "an fsync of the directory '",
        op_has_new_name(op) ? op->new_dir : op->dir, "'");
    if (needs_both)
        say(advice, " and '", op->dir, "'");
    if (!suffice(advice, directories)) {
        say(advice, ", and an fsync (not fdatasync) of ", op->ino, "");
        if (!suffice(advice, directories | SYNC_FILE))
            say(advice, " and of ", op->replaced, "");
    } else if (tree_link_of(advice->tree, op->ino) && suffice(advice, SYNC_FILE)) {
        advise_on_file(advice, ", or ");
    }
}

static void advise_on_inode(const Advice *advice)
{
    const bool msync_cures = op_is_mapped_write(advice->op) && suffice(advice, SYNC_RANGE);
    advise_on_file(advice, msync_cures ? "an msync (MS_SYNC) of that range, or " : "");
}

char *remedy_for(const Plan *plan, const State *state, EffectId lost)
{
    const Advice advice = {.plan = plan,
                           .tree = &state->intact,
                           .seq = effect_at(plan->effects, lost)->seq,
                           .times = effect_at(plan->effects, lost)->part == PART_TIMES
                                        ? effect_at(plan->effects, lost)
                                        : NULL,
                           .op = effect_op(plan->effects, lost),
                           .text = g_string_new(NULL)};
    if (op_is_name(advice.op))
        advise_on_name(&advice);
    else
        advise_on_inode(&advice);
    return g_string_free(advice.text, false);
}
