#include "crashgen/model.h"

/* process: only the program dies. Whatever it did is there. */
static Seq process_durable_at(const NextSyncs *next)
{
    return next->effect->seq;
}

/* posix: data and size are durable after an fsync or fdatasync of the file, and a mode or an owner
 * after an fsync. A name is durable after either sync of its directory. For a rename that is the
 * new directory, though the old name can linger until the old one is synced as well. */
static Seq posix_durable_at(const NextSyncs *next)
{
    switch (next->effect->part) {
    case PART_NAME:
        return next->directory;
    case PART_OLD_NAME:
        return MAX(next->directory, next->old_directory);
    case PART_ATTRIBUTE:
        return MIN(next->fsync, next->range_sync);
    default:
        return MIN(next->any_sync, next->range_sync);
    }
}

/* strict: posix, but a rename also takes an fsync, not an fdatasync, of what was renamed. */
static Seq strict_durable_at(const NextSyncs *next)
{
    const Seq by_posix = posix_durable_at(next);
    if (next->op->kind == OP_EXCHANGE)
        return MAX(by_posix, MAX(next->fsync, next->other_fsync));
    return next->op->kind == OP_RENAME ? MAX(by_posix, next->fsync) : by_posix;
}

const Model all_models[] = {
    {.name = "process", .durable_at = process_durable_at},
    {.name = "posix", .durable_at = posix_durable_at},
    {.name = "strict", .durable_at = strict_durable_at, .rename_needs_file_sync = true},
    {0},
};

const Model *model_named(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Model *model = all_models; model->name; model++) {
        if (g_ascii_strcasecmp(name, model->name) == 0)
            return model;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", model->name);
    }
    error_set(error, 0, "there is no model '%s'; the models are %s", name, known->str);
    return NULL;
}
