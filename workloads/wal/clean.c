/* The cleanup at the end of a checkpoint, and the steps that policies are made of. */
#include "crashgen/check/wal_promises.h"
#include "util/array.h"
#include "workloads/wal/policy.h"

size_t retire(Batch *batch, RenameKind kind)
{
    Wal *wal = batch->wal;
    size_t done = 0;
    for (; wal->options.policy->recycles && done < batch->count && *batch->next_free <= batch->last;
         done++) {
        const uint64_t number = wal_install(wal, segment_name(wal, batch->old[done]).text,
                                            *batch->next_free, batch->last, kind);
        *batch->next_free = (number ?: batch->last) + 1;
        if (!number)
            break;
        g_array_append_val(batch->renamed, number);
    }
    for (size_t i = done; i < batch->count; i++)
        wal_unlink(wal, segment_name(wal, batch->old[i]).text);
    return batch->count - done;
}

void sync_renamed(Batch *batch)
{
    ARRAY_EACH (const uint64_t, number, batch->renamed)
        wal_fsync(batch->wal, segment_name(batch->wal, *number).text);
}

void sync_directory(Batch *batch)
{
    wal_fsync(batch->wal, ".");
}

void raise_frontier(Batch *batch)
{
    if (batch->renamed->len)
        wal_raise_frontier(batch->wal, ARRAY_LAST(batch->renamed, uint64_t));
}

void drop_status_files(Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        wal_unlink(batch->wal, status_name(batch->wal, batch->old[i], ".done").text);
        wal_unlink(batch->wal, status_name(batch->wal, batch->old[i], ".ready").text);
    }
}

static GArray *list_old_segments(Wal *wal, uint64_t first_needed)
{
    const uint64_t per_4gib = ((uint64_t)1 << 32) / wal->options.segment_size;
    GArray *old = ARRAY_NEW(uint64_t);
    g_autoptr(GPtrArray) names = wal_step(wal) ? file_list(wal->directory) : NULL;
    if (!names)
        wal_fail(wal, "list", "its directory");
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!wal_is_segment_name(name))
            continue;
        const uint64_t fields = g_ascii_strtoull(name + strlen("00000001"), NULL, 16);
        const uint64_t segment = (fields >> 32) * per_4gib + (uint32_t)fields;
        if (segment < first_needed &&
            (!wal->options.archives || wal_exists(wal, status_name(wal, segment, ".done").text)))
            g_array_append_val(old, segment);
    }
    return old;
}

unsigned wal_clean(Wal *wal, Lsn redo)
{
    const WalOptions *options = &wal->options;
    const uint64_t current = wal_end(wal) / options->segment_size;
    uint64_t next_free = current;
    g_autoptr(GArray) old = list_old_segments(wal, MIN(redo, wal->flushed) / options->segment_size);
    const guint size = options->policy->is_per_file ? 1 : old->len;
    for (guint first = 0; first < old->len; first += size) {
        g_autoptr(GArray) renamed = ARRAY_NEW(uint64_t);
        options->policy->clean(&(Batch){wal, &g_array_index(old, uint64_t, first), size, renamed,
                                        &next_free, current + options->recycle_ahead});
    }
    if (options->preallocates) {
        g_auto(Fd) ahead = wal_open_segment(wal, wal_end(wal) / options->segment_size + 1, 0);
    }
    return old->len;
}
