#include "workloads/wal/simulator.h"

#include <fcntl.h>
#include <inttypes.h>

#include "fs/record/recording.h"
#include "util/array.h"
#include "workloads/wal/policy.h"

enum { COMMITS_PER_SEGMENT = 2, LONGEST_PAYLOAD = 6000 };

typedef struct {
    const LabOptions *options;
    Scheduler *scheduler;
    Wal *wal;
    Fd acks;
    uint64_t commits, writers_started, writers_left;
    uint64_t cleaned;   /* the segments up to this one are gone */
    GArray *boundaries; /* of Lsn: where records begin */
} Lab;

G_GNUC_PRINTF(2, 3) static void acknowledge(Lab *lab, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (wal_step(lab->wal) && write(lab->acks, line, strlen(line)) < 0)
        wal_fail(lab->wal, "write", ACKS_NAME);
}

static void write_records(void *context)
{
    Lab *lab = context;
    g_auto(WalWriter) writer = wal_writer_new(lab->wal, (unsigned)++lab->writers_started);
    while (!lab->wal->error && lab->commits < COMMITS_PER_SEGMENT * lab->options->segments) {
        const uint64_t number = ++lab->commits;
        char payload[LONGEST_PAYLOAD];
        const uint32_t length = 1 + (uint32_t)(HASH_OF(number) % LONGEST_PAYLOAD);
        const Lsn end =
            wal_append(lab->wal, memset(payload, 'a' + (int)(number % 26), length), length);
        g_array_append_val(lab->boundaries, end);
        const Lsn last = number % COMMITS_PER_SEGMENT ? end : wal_switch(lab->wal);
        if (last != end)
            g_array_append_val(lab->boundaries, last);
        if (wal_flush(&writer, last))
            acknowledge(lab, "commit %" PRIu64 "\n", end);
    }
    lab->writers_left--;
}

static bool has_archiving_to_do(void *context)
{
    const Lab *lab = context;
    return wal_has_unarchived(lab->wal) || !lab->writers_left;
}

static void archive(void *context)
{
    Lab *lab = context;
    do
        scheduler_wait(lab->scheduler, has_archiving_to_do, lab);
    while (wal_archive(lab->wal));
}

static bool is_checkpoint_due(const Lab *lab)
{
    return lab->wal->last_done >= lab->cleaned + lab->options->old_segments && !lab->wal->error;
}

static bool has_checkpoint_to_do(void *context)
{
    const Lab *lab = context;
    return is_checkpoint_due(lab) || !lab->writers_left;
}

static void checkpoint(void *context)
{
    Lab *lab = context;
    while (scheduler_wait(lab->scheduler, has_checkpoint_to_do, lab), is_checkpoint_due(lab)) {
        lab->cleaned += lab->options->old_segments;
        const Lsn kept = (lab->cleaned + 1) * lab->options->segment_size;
        guint first = lab->boundaries->len - 1; /* a record may run on into that segment */
        while (first && g_array_index(lab->boundaries, Lsn, first - 1) >= kept)
            first--;
        acknowledge(lab, "redo %" PRIu64 "\n", g_array_index(lab->boundaries, Lsn, first));
        wal_clean(lab->wal, kept);
    }
}

typedef struct {
    const char *directory;
    const LabOptions *options;
    uint32_t schedule;
} Experiment;

static bool run_actors(void *context, GError **error)
{
    const Experiment *experiment = context;
    const LabOptions *options = experiment->options;
    g_auto(Fd) directory = open(experiment->directory, O_RDONLY | O_DIRECTORY);
    g_auto(Fd) acks = openat(directory, ACKS_NAME, O_WRONLY | O_APPEND);
    g_autoptr(Scheduler) scheduler = scheduler_new(experiment->schedule);
    /* Recycling stays just ahead of the writers, so that they keep reaching its newest names. */
    const WalOptions wal_options = {.policy = options->policy,
                                    .segment_size = options->segment_size,
                                    .recycle_ahead = options->old_segments,
                                    .archives = true,
                                    .preallocates = options->preallocates,
                                    .scheduler = scheduler};
    g_autoptr(Wal) wal =
        wal_open(directory, &wal_options, (options->old_segments + 1) * options->segment_size);
    g_autoptr(GArray) boundaries = g_array_append_val(ARRAY_NEW(Lsn), wal->end);
    Lab lab = {
        options, scheduler, wal, acks, .writers_left = options->writers, .boundaries = boundaries};
    for (uint64_t i = 1; i <= options->writers; i++) {
        g_autofree char *name = g_strdup_printf("writer-%" PRIu64, i);
        scheduler_add(scheduler, name, write_records, &lab);
    }
    scheduler_add(scheduler, "archiver", archive, &lab);
    scheduler_add(scheduler, "checkpointer", checkpoint, &lab);
    scheduler_run(scheduler);
    return wal_check(wal, error);
}

bool lab_prepare(const char *directory, const LabOptions *options, GError **error)
{
    g_auto(Fd) fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return wal_populate(fd, options->segment_size, options->old_segments + 1, error);
}

Trace *lab_record(const char *directory, const LabOptions *options, uint32_t schedule,
                  GError **error)
{
    return record_function(directory, run_actors, &(Experiment){directory, options, schedule},
                           error);
}

void lab_count_costs(const Trace *trace, LabCosts *costs)
{
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (g_strcmp0(op->actor, "checkpointer") == 0) {
            costs->checkpoints += op->kind == OP_ACK;
            costs->checkpoint_syncs += op_is_sync(op);
        } else if (op->actor && g_str_has_prefix(op->actor, "writer")) {
            costs->commits += op->kind == OP_ACK;
            costs->commit_syncs += op_is_sync(op);
        }
    }
}
