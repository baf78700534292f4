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
    WalSystem *system = wal->options.system;
    g_autoptr(GPtrArray) names = wal_step(wal) ? system->list(system) : NULL;
    if (!names)
        wal_fail(wal, "list", "its directory");
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!wal_is_segment_name(name))
            continue;
        const uint64_t fields = g_ascii_strtoull(name + strlen("00000001"), NULL, 16);
        const uint64_t segment = (fields >> 32) * per_4gib + (uint32_t)fields;
        if (segment < first_needed)
            ARRAY_PUSH(old, uint64_t, wal_observe(wal, segment));
    }
    for (guint i = 0; wal->options.archives && i < old->len;)
        if (wal_exists(wal, status_name(wal, g_array_index(old, uint64_t, i), ".done").text))
            i++;
        else
            g_array_remove_index(old, i);
    return old;
}

static uint64_t segment_at(const Wal *wal, Lsn position)
{
    return wal_observe(wal, position / wal->options.segment_size);
}

/* PostgreSQL creates the segment after the one that it has flushed its checkpoint record to, and so
 * never leaves a gap in the names. Here the end of the log may not have a file yet. */
static void preallocate(Wal *wal)
{
    const uint64_t current = segment_at(wal, wal_end(wal));
    if (wal_exists(wal, segment_name(wal, current).text)) {
        g_auto(WalFile) ahead = wal_open_segment(wal, current + 1, 0);
    }
}

unsigned wal_clean(Wal *wal, Lsn redo)
{
    const WalOptions *options = &wal->options;
    const uint64_t current = segment_at(wal, wal_end(wal));
    uint64_t next_free = current;
    g_autoptr(GArray) old = list_old_segments(wal, segment_at(wal, MIN(redo, wal->flushed)));
    const guint size = options->policy->is_per_file ? 1 : old->len;
    for (guint first = 0; first < old->len; first += size) {
        g_autoptr(GArray) renamed = ARRAY_NEW(uint64_t);
        options->policy->clean(&(Batch){wal, &g_array_index(old, uint64_t, first), size, renamed,
                                        &next_free, current + options->recycle_ahead});
    }
    if (options->preallocates)
        preallocate(wal);
    return old->len;
}
