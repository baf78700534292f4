#include "crashgen/model/durability.h"

bool sync_covers(const Op *sync, const Op *write)
{
    return !op_syncs_range(sync) ||
           (write->offset >= sync->offset && op_range(write).to <= op_range(sync).to);
}

bool failed_sync_meets(const Effects *effects, const Op *failed, EffectId data)
{
    const Op *op = effect_op(effects, data);
    if (op_failed_to_sync_all(failed))
        return failed->mode == OP_SYNC || failed->volume == op->volume;
    return failed->ino == op->ino &&
           !range_is_empty(range_overlap(range_in_sectors(effects, op_range(failed)),
                                         effect_at(effects, data)->range));
}

static Seq next_if(bool is_made, const Effect *effect)
{
    return is_made ? effect->seq + 1 : SEQ_NEVER;
}

bool syncs_suffice(const Model *model, const Effect *effect, const Op *op, Syncs syncs)
{
    const bool has_one_directory = !op_has_new_name(op) || op->dir == op->new_dir;
    const Syncs old_directory = has_one_directory ? SYNC_DIRECTORY : SYNC_OLD_DIRECTORY;
    const NextSyncs next = {
        .effect = effect,
        .op = op,
        .fsync = next_if(syncs & SYNC_FILE, effect),
        .any_sync = next_if(syncs & (SYNC_FILE | SYNC_FILE_DATA), effect),
        .range_sync = next_if(syncs & SYNC_RANGE && op_class(op) == OP_CLASS_CONTENT &&
                                  effect->part != PART_TIMES,
                              effect),
        .any_range_sync = next_if(syncs & SYNC_RANGE, effect),
        .directory = next_if(syncs & SYNC_DIRECTORY, effect),
        .old_directory = next_if(syncs & old_directory, effect),
        .other_fsync = next_if(syncs & SYNC_OTHER_FILE, effect),
        .other_any_sync = next_if(syncs & SYNC_OTHER_FILE, effect),
        .any_directory = next_if(syncs & (SYNC_DIRECTORY | SYNC_OLD_DIRECTORY), effect),
        .inside = SEQ_NEVER,
        .written = NO_WRITEBACK,
    };
    return model->durable_at(&next) != SEQ_NEVER;
}
