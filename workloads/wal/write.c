/* Appending and flushing: the commit path. */
#include <fcntl.h>

#include "crashgen/check/wal_log.h"
#include "util/array.h"
#include "workloads/wal/policy.h"

Wal *wal_open(Fd directory, const WalOptions *options, Lsn start)
{
    const uint64_t previous = start / options->segment_size - 1;
    Wal *wal = g_new(Wal, 1);
    *wal = (Wal){.options = *options,
                 .kernel = kernel_system(directory),
                 .buffer = g_byte_array_new(),
                 .switches = ARRAY_NEW(Lsn),
                 .end = start,
                 .buffer_start = start,
                 .flushed = start,
                 .last_ready = previous,
                 .last_done = previous};
    wal->options.system = options->system ?: &wal->kernel.calls;
    g_mutex_init(&wal->insert_lock);
    g_mutex_init(&wal->write_lock.mutex);
    g_mutex_init(&wal->control_lock.mutex);
    return wal;
}

void wal_close(Wal *wal)
{
    g_mutex_clear(&wal->insert_lock);
    g_mutex_clear(&wal->write_lock.mutex);
    g_mutex_clear(&wal->control_lock.mutex);
    g_byte_array_unref(wal->buffer);
    g_array_unref(wal->switches);
    if (wal->error)
        g_error_free(wal->error);
    g_free(wal);
}

static Hash hash_buffer(const Wal *wal)
{
    return HASH_OF(hash_bytes(wal->buffer->data, wal->buffer->len), wal->buffer_start, wal->end,
                   hash_bytes(wal->switches->data, wal->switches->len * sizeof(Lsn)));
}

Hash wal_hash_memory(const Wal *wal)
{
    return HASH_OF(hash_buffer(wal), wal->write_lock.is_held, wal->flushed,
                   wal->control_lock.is_held, wal->frontier, wal->is_batch_active, wal->last_ready,
                   wal->last_done);
}

static void append(Wal *wal, const void *payload, uint32_t length)
{
    const WalRecordHeader header = wal_record_header(wal->options.salt, wal->end, payload, length);
    g_byte_array_append(wal->buffer, (const guint8 *)&header, sizeof header);
    if (length)
        g_byte_array_append(wal->buffer, payload, length);
    wal->end += sizeof header + length;
}

Lsn wal_append(Wal *wal, const void *payload, uint32_t length)
{
    wal_step(wal);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&wal->insert_lock);
    append(wal, payload, length);
    return wal_observe(wal, wal->end);
}

static void pad_to_page(GByteArray *bytes)
{
    static const guint8 zeros[WAL_PAGE];
    g_byte_array_append(bytes, zeros, (guint)(lsn_round_up(bytes->len, WAL_PAGE) - bytes->len));
}

Lsn wal_switch(Wal *wal)
{
    wal_step(wal);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&wal->insert_lock);
    if (wal->end % wal->options.segment_size) {
        append(wal, NULL, 0);
        pad_to_page(wal->buffer);
        ARRAY_PUSH(wal->switches, Lsn, lsn_round_up(wal->end, WAL_PAGE));
        wal->end = lsn_round_up(wal->end, wal->options.segment_size);
    }
    return wal_observe(wal, wal->end);
}

Lsn wal_end(Wal *wal)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&wal->insert_lock);
    return wal->end;
}

static void enter_segment(WalWriter *writer, uint64_t segment)
{
    Wal *wal = writer->wal;
    if (writer->file.fd >= 0 && writer->segment == segment)
        return;
    const int64_t started = g_get_monotonic_time();
    wal_file_close(&writer->file);
    writer->file = wal_open_segment(wal, segment, writer->id);
    writer->segment = segment;
    const Policy *policy = wal->options.policy;
    if (policy->writer_must_sync && policy->writer_must_sync(wal, segment)) {
        wal_fsync(wal, segment_name(wal, segment).text);
        wal_fsync(wal, ".");
    }
    writer->opening_time += g_get_monotonic_time() - started;
}

static void write_pages(WalWriter *writer, Lsn from, const uint8_t *pages, size_t length,
                        bool fills_segment)
{
    Wal *wal = writer->wal;
    const uint64_t segment = from / wal->options.segment_size;
    const WalName name = segment_name(wal, segment);
    enter_segment(writer, segment);
    wal_write(wal, writer->file, name.text, pages, length, from % wal->options.segment_size);
    wal_fdatasync_open(wal, writer->file, name.text);
    if (fills_segment && wal->options.archives) {
        g_auto(WalFile) ready =
            wal_open_file(wal, status_name(wal, segment, ".ready").text, O_WRONLY | O_CREAT);
        wal->last_ready = segment;
        scheduler_hint_race(wal->options.scheduler);
    }
}

/* With the write lock. The last page stays in the buffer, to be written again as it fills. */
static void write_buffer(WalWriter *writer)
{
    Wal *wal = writer->wal;
    const uint64_t size = wal->options.segment_size;
    g_mutex_lock(&wal->insert_lock);
    if (wal->options.scheduler)
        wal_observe(wal, (uint64_t)hash_buffer(wal));
    const Lsn end = wal->end;
    const guint partial = (guint)(end % WAL_PAGE);
    g_autoptr(GByteArray) pages = wal->buffer;
    g_autoptr(GArray) switches = wal->switches;
    wal->buffer = g_byte_array_append(g_byte_array_sized_new(pages->len),
                                      pages->data + pages->len - partial, partial);
    wal->switches = ARRAY_NEW(Lsn);
    g_mutex_unlock(&wal->insert_lock);

    pad_to_page(pages);
    Lsn from = wal->buffer_start;
    for (guint done = 0, next_switch = 0; done < pages->len;) {
        const Lsn segment_end = lsn_round_up(from + 1, size);
        Lsn to = MIN(segment_end, from + pages->len - done);
        if (next_switch < switches->len && g_array_index(switches, Lsn, next_switch) <= to)
            to = g_array_index(switches, Lsn, next_switch++);
        write_pages(writer, from, pages->data + done, to - from, segment_end <= end);
        done += (guint)(to - from);
        from = segment_end;
    }
    wal->buffer_start = end - partial;
    if (!wal->error)
        wal->flushed = end;
}

bool wal_flush(WalWriter *writer, Lsn end)
{
    Wal *wal = writer->wal;
    if (wal_step(wal) && wal_observe(wal, wal->flushed < end)) {
        lock_acquire(wal->options.scheduler, &wal->write_lock);
        if (wal_observe(wal, wal->flushed < end))
            write_buffer(writer);
        lock_release(wal->options.scheduler, &wal->write_lock);
    }
    return wal->flushed >= end;
}
