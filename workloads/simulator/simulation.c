#include "workloads/simulator/simulation.h"

#include <fcntl.h>
#include <inttypes.h>

#include "trace/tree/tree.h"
#include "util/array.h"

enum { COMMITS_PER_SEGMENT = 2, LONGEST_PAYLOAD = 6000 };

struct Simulation {
    SimulatorOptions options;
    const Policy *policy;
    Scheduler *scheduler;
    /* Of one run. */
    Wal *wal;
    WalFile acks;
    bool is_abandoned;
    /* Shared among them, and so part of simulation_hash_memory. */
    uint64_t commits, writers_started, writers_left;
    uint64_t cleaned;   /* the segments up to this one are gone */
    GArray *boundaries; /* of Lsn: where records begin */
};

static void acknowledge(Simulation *self, const char *word, Lsn position)
{
    char line[64];
    const int length = g_snprintf(line, sizeof line, "%s %" PRIu64 "\n", word, position);
    wal_write(self->wal, self->acks, ACKS_NAME, line, (size_t)length, 0);
}

static void write_records(void *context)
{
    Simulation *self = context;
    g_auto(WalWriter) writer = wal_writer_new(self->wal, (unsigned)++self->writers_started);
    while (!self->wal->error && self->commits < COMMITS_PER_SEGMENT * self->options.segments) {
        const uint64_t number = ++self->commits;
        scheduler_forget(self->scheduler, HASH_OF(number, writer.id, writer.segment));
        char payload[LONGEST_PAYLOAD];
        const uint32_t length = 1 + (uint32_t)(HASH_OF(number) % LONGEST_PAYLOAD);
        const Lsn end =
            wal_append(self->wal, memset(payload, 'a' + (int)(number % 26), length), length);
        g_array_append_val(self->boundaries, end);
        const Lsn last = number % COMMITS_PER_SEGMENT ? end : wal_switch(self->wal);
        if (last != end)
            g_array_append_val(self->boundaries, last);
        if (wal_flush(&writer, last))
            acknowledge(self, "commit", end);
    }
    self->writers_left--;
}

static bool has_archiving_to_do(void *context)
{
    const Simulation *self = context;
    return wal_has_unarchived(self->wal) || !self->writers_left;
}

static void archive(void *context)
{
    Simulation *self = context;
    do {
        scheduler_forget(self->scheduler, 0);
        scheduler_wait(self->scheduler, has_archiving_to_do, self);
    } while (wal_archive(self->wal));
}

static bool is_checkpoint_due(const Simulation *self)
{
    return self->wal->last_done >= self->cleaned + self->options.old_segments && !self->wal->error;
}

static bool has_checkpoint_to_do(void *context)
{
    const Simulation *self = context;
    return is_checkpoint_due(self) || !self->writers_left;
}

static void checkpoint(void *context)
{
    Simulation *self = context;
    for (;;) {
        scheduler_forget(self->scheduler, 0);
        scheduler_wait(self->scheduler, has_checkpoint_to_do, self);
        if (!is_checkpoint_due(self))
            return;
        self->cleaned += self->options.old_segments;
        const Lsn kept = wal_observe(self->wal, self->cleaned + 1) * self->options.segment_size;
        guint first = self->boundaries->len - 1; /* a record may run on into that segment */
        while (first && g_array_index(self->boundaries, Lsn, first - 1) >= kept)
            first--;
        acknowledge(self, "redo",
                    wal_observe(self->wal, g_array_index(self->boundaries, Lsn, first)));
        wal_clean(self->wal, kept);
    }
}

Simulation *simulation_new(const SimulatorOptions *options, const Policy *policy,
                           Scheduler *scheduler)
{
    Simulation *self = g_new(Simulation, 1);
    *self = (Simulation){.options = *options,
                         .policy = policy,
                         .scheduler = scheduler,
                         .boundaries = ARRAY_NEW(Lsn)};
    for (uint64_t i = 1; i <= options->writers; i++) {
        g_autofree char *name = g_strdup_printf("writer-%" PRIu64, i);
        scheduler_add(scheduler, name, write_records, self);
    }
    scheduler_add(scheduler, "archiver", archive, self);
    scheduler_add(scheduler, "checkpointer", checkpoint, self);
    return self;
}

void simulation_free(Simulation *self)
{
    g_array_unref(self->boundaries);
    g_free(self);
}

bool simulation_run(Simulation *self, WalSystem *system, Chooser *choose, void *context,
                    GError **error)
{
    const SimulatorOptions *options = &self->options;
    /* Recycling stays just ahead of the writers, so that they keep reaching its newest names. */
    const WalOptions wal_options = {.policy = self->policy,
                                    .segment_size = options->segment_size,
                                    .recycle_ahead = options->old_segments,
                                    .archives = true,
                                    .preallocates = options->preallocates || self->policy->recycles,
                                    .scheduler = self->scheduler,
                                    .system = system};
    g_autoptr(Wal) wal =
        wal_open(-1, &wal_options, simulator_first_segments(options) * options->segment_size);
    g_auto(WalFile) acks = wal_open_file(wal, ACKS_NAME, O_WRONLY | O_APPEND);
    *self = (Simulation){.options = *options,
                         .policy = self->policy,
                         .scheduler = self->scheduler,
                         .wal = wal,
                         .acks = acks,
                         .writers_left = options->writers,
                         .boundaries =
                             g_array_append_val(g_array_set_size(self->boundaries, 0), wal->end)};
    scheduler_run(self->scheduler, choose, context);
    return self->is_abandoned || wal_check(wal, error);
}

Hash simulation_hash_memory(const Simulation *self)
{
    /* A checkpoint looks at no boundary in a segment that an earlier one has cleaned. */
    const Lsn *boundaries = &g_array_index(self->boundaries, Lsn, 0);
    guint first = self->boundaries->len - 1;
    while (first && boundaries[first - 1] >= (self->cleaned + 1) * self->options.segment_size)
        first--;
    return HASH_OF(wal_hash_memory(self->wal), self->commits, self->writers_started,
                   self->writers_left, self->cleaned,
                   hash_bytes(boundaries + first, (self->boundaries->len - first) * sizeof(Lsn)));
}

void simulation_abandon(Simulation *self)
{
    self->is_abandoned = !self->wal->error;
    wal_fail(self->wal, "go on with", "this schedule");
}
