#include "workloads/simulator/simulator.h"

#include <fcntl.h>
#include <inttypes.h>

#include "fs/record/builtin.h"
#include "util/array.h"
#include "util/scratch.h"
#include "workloads/wal/policy.h"

enum { COMMITS_PER_SEGMENT = 2, LONGEST_PAYLOAD = 6000 };

typedef struct {
    const SimulatorOptions *options;
    Scheduler *scheduler;
    Wal *wal;
    Fd acks;
    uint64_t commits, writers_started, writers_left;
    uint64_t cleaned;   /* the segments up to this one are gone */
    GArray *boundaries; /* of Lsn: where records begin */
} Simulation;

G_GNUC_PRINTF(2, 3) static void acknowledge(Simulation *simulation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (wal_step(simulation->wal) && write(simulation->acks, line, strlen(line)) < 0)
        wal_fail(simulation->wal, "write", ACKS_NAME);
}

static void write_records(void *context)
{
    Simulation *simulation = context;
    g_auto(WalWriter) writer =
        wal_writer_new(simulation->wal, (unsigned)++simulation->writers_started);
    while (!simulation->wal->error &&
           simulation->commits < COMMITS_PER_SEGMENT * simulation->options->segments) {
        const uint64_t number = ++simulation->commits;
        char payload[LONGEST_PAYLOAD];
        const uint32_t length = 1 + (uint32_t)(HASH_OF(number) % LONGEST_PAYLOAD);
        const Lsn end =
            wal_append(simulation->wal, memset(payload, 'a' + (int)(number % 26), length), length);
        g_array_append_val(simulation->boundaries, end);
        const Lsn last = number % COMMITS_PER_SEGMENT ? end : wal_switch(simulation->wal);
        if (last != end)
            g_array_append_val(simulation->boundaries, last);
        if (wal_flush(&writer, last))
            acknowledge(simulation, "commit %" PRIu64 "\n", end);
    }
    simulation->writers_left--;
}

static bool has_archiving_to_do(void *context)
{
    const Simulation *simulation = context;
    return wal_has_unarchived(simulation->wal) || !simulation->writers_left;
}

static void archive(void *context)
{
    Simulation *simulation = context;
    do
        scheduler_wait(simulation->scheduler, has_archiving_to_do, simulation);
    while (wal_archive(simulation->wal));
}

static bool is_checkpoint_due(const Simulation *simulation)
{
    return simulation->wal->last_done >= simulation->cleaned + simulation->options->old_segments &&
           !simulation->wal->error;
}

static bool has_checkpoint_to_do(void *context)
{
    const Simulation *simulation = context;
    return is_checkpoint_due(simulation) || !simulation->writers_left;
}

static void checkpoint(void *context)
{
    Simulation *simulation = context;
    while (scheduler_wait(simulation->scheduler, has_checkpoint_to_do, simulation),
           is_checkpoint_due(simulation)) {
        simulation->cleaned += simulation->options->old_segments;
        const Lsn kept = (simulation->cleaned + 1) * simulation->options->segment_size;
        guint first = simulation->boundaries->len - 1; /* a record may run on into that segment */
        while (first && g_array_index(simulation->boundaries, Lsn, first - 1) >= kept)
            first--;
        acknowledge(simulation, "redo %" PRIu64 "\n",
                    g_array_index(simulation->boundaries, Lsn, first));
        wal_clean(simulation->wal, kept);
    }
}

typedef struct {
    SimulatorOptions options;
    size_t policy; /* its index in `policies` */
    uint32_t schedule;
} Experiment;

static bool run_actors(const void *path, const void *request, GError **error)
{
    const Experiment *experiment = request;
    const SimulatorOptions *options = &experiment->options;
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY);
    g_auto(Fd) acks = openat(directory, ACKS_NAME, O_WRONLY | O_APPEND);
    g_autoptr(Scheduler) scheduler = scheduler_new(experiment->schedule);
    /* Recycling stays just ahead of the writers, so that they keep reaching its newest names. */
    const WalOptions wal_options = {.policy = &policies[experiment->policy],
                                    .segment_size = options->segment_size,
                                    .recycle_ahead = options->old_segments,
                                    .archives = true,
                                    .preallocates = options->preallocates ||
                                                    policies[experiment->policy].recycles,
                                    .scheduler = scheduler};
    g_autoptr(Wal) wal =
        wal_open(directory, &wal_options, (options->old_segments + 1) * options->segment_size);
    g_autoptr(GArray) boundaries = g_array_append_val(ARRAY_NEW(Lsn), wal->end);
    Simulation simulation = {.options = options,
                             .scheduler = scheduler,
                             .wal = wal,
                             .acks = acks,
                             .writers_left = options->writers,
                             .boundaries = boundaries};
    for (uint64_t i = 1; i <= options->writers; i++) {
        g_autofree char *name = g_strdup_printf("writer-%" PRIu64, i);
        scheduler_add(scheduler, name, write_records, &simulation);
    }
    scheduler_add(scheduler, "archiver", archive, &simulation);
    scheduler_add(scheduler, "checkpointer", checkpoint, &simulation);
    scheduler_run(scheduler);
    return wal_check(wal, error);
}

static int serve_experiments(char **arguments)
{
    return builtin_serve(run_actors, arguments[0], sizeof(Experiment));
}
HELPER(simulator_helper, "wal-simulator", serve_experiments);

struct Simulator {
    SimulatorOptions options;
    Scratch *scratch;
    char *directory;
    Builtin *actors;
};

Simulator *simulator_new(const SimulatorOptions *options, GError **error)
{
    g_autoptr(Simulator) self = g_new0(Simulator, 1);
    self->options = *options;
    self->scratch = scratch_new(NULL, error);
    self->directory = self->scratch ? scratch_subdirectory(self->scratch, "pg_wal", error) : NULL;
    if (!self->directory)
        return NULL;
    g_auto(Fd) fd = open(self->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!wal_populate(fd, options->segment_size, options->old_segments + 1, error))
        return NULL;
    self->actors =
        builtin_start(&simulator_helper, (const char *[]){self->directory, NULL}, -1, error);
    return self->actors ? g_steal_pointer(&self) : NULL;
}

void simulator_free(Simulator *self)
{
    g_clear_pointer(&self->actors, builtin_free);
    g_clear_pointer(&self->scratch, scratch_free);
    g_free(self->directory);
    g_free(self);
}

Trace *simulator_record(Simulator *self, const Policy *policy, uint32_t schedule, GError **error)
{
    const Experiment experiment = {
        .options = self->options, .policy = (size_t)(policy - policies), .schedule = schedule};
    return builtin_record(self->actors, self->directory, &experiment, sizeof experiment, error);
}

void simulator_count_costs(const Trace *trace, SimulatorCosts *costs)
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
