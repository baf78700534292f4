#include "workloads/simulator/simulator.h"

#include <fcntl.h>

#include "fs/record/builtin.h"
#include "util/scratch.h"
#include "workloads/simulator/random_schedule.h"

typedef struct {
    SimulatorOptions options;
    size_t policy; /* its index in `policies` */
    uint32_t schedule;
} Experiment;

static bool run_actors(const void *path, const void *request, GError **error)
{
    const Experiment *experiment = request;
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY);
    KernelSystem kernel = kernel_system(directory);
    g_autoptr(Scheduler) scheduler = scheduler_new(ON_THREADS);
    g_autoptr(Simulation) simulation =
        simulation_new(&experiment->options, &policies[experiment->policy], scheduler);
    g_auto(RandomSchedule) schedule = random_schedule_new(scheduler, experiment->schedule);
    return simulation_run(simulation, &kernel.calls, random_schedule_choose, &schedule, error);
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
    if (!wal_populate(fd, options->segment_size, simulator_first_segments(options), error))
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
