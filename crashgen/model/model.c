#include "crashgen/model/model.h"

/* process: only the program dies. Whatever it did is there. */
static Seq process_durable_at(const NextSyncs *next)
{
    return next->effect->seq;
}

/* posix: data and size are durable after an fsync or fdatasync of the file, and a mode, an owner,
 * an extended attribute or a time after an fsync or an O_SYNC write. sync_file_range promises
 * nothing. A name is durable after either sync of its directory. For a rename that is the new
 * directory, though the old name can linger until the old one is synced as well. */
static Seq posix_durable_at(const NextSyncs *next)
{
    switch (next->effect->part) {
    case PART_NAME:
        return next->directory;
    case PART_OLD_NAME:
        return MAX(next->directory, next->old_directory);
    case PART_ATTRIBUTE:
    case PART_TIMES:
        return MIN(next->fsync, next->range_sync);
    case PART_DATA:
    case PART_HOLE:
    case PART_GROW:
    case PART_TRUNCATE:
    case PART_FLOOR:
        break;
    }
    return MIN(next->any_sync, next->range_sync);
}

/* strict: posix, but a rename also takes an fsync, not an fdatasync, of what was renamed. */
static Seq strict_durable_at(const NextSyncs *next)
{
    const Seq by_posix = posix_durable_at(next);
    if (next->op->kind == OP_EXCHANGE)
        return MAX(by_posix, MAX(next->fsync, next->other_fsync));
    return next->op->kind == OP_RENAME ? MAX(by_posix, next->fsync) : by_posix;
}

/* postgres: posix, and the one thing more that PostgreSQL takes for granted: the sync of a new
 * relation file or relation map persists its name and its new parents. The former are named by an
 * oid, while the names of segments, status files and two-phase files begin with a zero. */
static Seq postgres_durable_at(const NextSyncs *next)
{
    const Op *op = next->op;
    const bool is_trusted =
        next->effect->part == PART_NAME && op_makes_inode(op) &&
        (g_ascii_digit_value(*op->name) > 0 || strcmp(op->name, "pg_filenode.map") == 0 ||
         (op->kind == OP_MKDIR && g_str_has_prefix(op->name, "PG_"))); /* in a tablespace */
    return MIN(posix_durable_at(next), is_trusted ? MIN(next->any_sync, next->inside) : SEQ_NEVER);
}

const Model postgres_model = {.name = "postgres", .durable_at = postgres_durable_at};

static Seq earliest(Seq a, Seq b, Seq c)
{
    return MIN(a, MIN(b, c));
}

/* What reaches the disk by writeback, and not as a step of the call. */
static bool is_written_back(const Effect *effect, const Op *op)
{
    return op->kind == OP_WRITE || effect->part == PART_DATA ||
           (effect->part == PART_GROW && range_is_empty(effect->range));
}

/* ext4, xfs and btrfs commit names, attributes, truncates and fallocates in order, each whole.
 * A write goes its own way. But its new size, and data in a new block, are found only through
 * metadata that is committed later, and so they bring along the journal up to the write. The
 * new sectors of one page become visible together. Larger folios are too recent to count on. */
static Order journaled_order(const Effect *effect, const Op *op)
{
    if (effect->shares_page)
        return ORDER_AFTER_JOURNAL | ORDER_HOLDS_PREVIOUS | ORDER_NEEDS_PREVIOUS;
    if (effect->part == PART_DATA)
        return effect->allocates ? ORDER_AFTER_JOURNAL : ORDER_FREE;
    if (effect->part == PART_FLOOR || effect->is_inherited)
        return ORDER_FREE;
    if (is_written_back(effect, op))
        return ORDER_AFTER_JOURNAL;
    return ORDER_IN_JOURNAL | (effect->part == PART_OLD_NAME ? ORDER_HOLDS_PREVIOUS : 0);
}

/* On ext4 and xfs, the wait for a page ends when its block and the size are in the running
 * transaction. The next commit takes them, and flushes the disk's cache first. An overwrite needs
 * only the flush, which the sync of any file sends. */
static Seq written_durable_at(const NextSyncs *next)
{
    return earliest(posix_durable_at(next), next->written.commit,
                    next->effect->overwrites ? next->written.any_file : SEQ_NEVER);
}

/* ext4: a sync of any directory commits the journal. An fsync of a file commits it up to that
 * file's last change, which may be a change of name. fdatasync, O_DSYNC and msync go only up to the
 * last change that the data depends on: the file's creation, its size and its blocks. So they leave
 * a rename behind. */
static Seq ext4_durable_at(const NextSyncs *next)
{
    if (is_written_back(next->effect, next->op) && next->effect->part != PART_TIMES)
        return MIN(written_durable_at(next), next->written.any_directory);
    const bool data_depends =
        op_makes_inode(next->op) || next->op->kind == OP_TRUNCATE || next->op->kind == OP_FALLOCATE;
    return earliest(MIN(next->any_directory, posix_durable_at(next)),
                    MIN(next->fsync, next->other_fsync),
                    data_depends ? MIN(next->any_sync, next->any_range_sync) : SEQ_NEVER);
}

/* xfs: like ext4, but every kind of sync commits up to the inode's last change of any kind, the
 * time of a write aside. A size is set when the write's data has reached the disk. */
static Order xfs_order(const Effect *effect, const Op *op)
{
    const bool is_append = op->kind == OP_WRITE && effect->part == PART_GROW;
    return journaled_order(effect, op) | (is_append ? ORDER_NEEDS_PREVIOUS : 0);
}

static Seq xfs_durable_at(const NextSyncs *next)
{
    if (is_written_back(next->effect, next->op))
        return written_durable_at(next);
    return earliest(MIN(next->directory, next->old_directory),
                    MIN(next->any_sync, next->other_any_sync), next->any_range_sync);
}

/* btrfs: nothing is overwritten, so all data needs the journal, and a truncate is one step. The
 * size is set when any of the file's data has reached the disk. A sync of any kind
 * logs its inode: all of a file's data, its attributes and its names, with the directories that
 * were made for it. For a directory it logs the entries, but not the old name of one that came from
 * elsewhere. The wait for a page ends before its extent is noted, so sync_file_range gains nothing.
 */
static Order btrfs_order(const Effect *effect, const Op *op)
{
    if (effect->part == PART_TRUNCATE && effect->range.to < effect->range.from)
        return ORDER_IN_JOURNAL | ORDER_HOLDS_PREVIOUS;
    return journaled_order(effect, op) | (effect->part == PART_DATA ? ORDER_AFTER_JOURNAL : 0) |
           (effect->is_lone ? ORDER_NEEDS_PREVIOUS : 0);
}

static Seq btrfs_durable_at(const NextSyncs *next)
{
    const Seq by_inode = MIN(next->any_sync, next->any_range_sync);
    if (!effect_is_name(next->effect))
        return by_inode;
    const bool is_removal = next->op->kind == OP_UNLINK || next->op->kind == OP_RMDIR;
    return earliest(posix_durable_at(next), is_removal ? SEQ_NEVER : by_inode, next->inside);
}

const Model all_models[] = {
    {.name = "process", .durable_at = process_durable_at},
    {.name = "ext4",
     .durable_at = ext4_durable_at,
     .order = journaled_order,
     .commits_written_data = true,
     .is_filesystem = true},
    {.name = "xfs",
     .durable_at = xfs_durable_at,
     .order = xfs_order,
     .commits_written_data = true,
     .is_filesystem = true},
    {.name = "btrfs",
     .durable_at = btrfs_durable_at,
     .order = btrfs_order,
     .has_sync_log = true,
     .is_filesystem = true},
    {.name = "posix", .durable_at = posix_durable_at},
    {.name = "strict", .durable_at = strict_durable_at},
    {0},
};

const Model *model_named(const char *name, GError **error)
{
    for (const Model *model = all_models; model->name; model++)
        if (g_ascii_strcasecmp(name, model->name) == 0)
            return model;
    error_set(error, 0, "there is no model '%s'", name);
    return NULL;
}
