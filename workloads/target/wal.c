#include <inttypes.h>

#include "crashgen/campaign/progress.h"
#include "workloads/target/targets.h"
#include "workloads/wal/policy.h"

typedef struct {
    const WalTargetOptions *options;
    Simulator *simulator;
    GPtrArray *traces; /* of the latest policy */
} WalTarget;

static void *prepare(const void *own_options, guint *trial_count, GError **error)
{
    const WalTargetOptions *options = own_options;
    Simulator *simulator = simulator_new(&options->simulator, error);
    if (!simulator)
        return NULL;
    WalTarget *self = g_new(WalTarget, 1);
    *self = (WalTarget){.options = options,
                        .simulator = simulator,
                        .traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free)};
    *trial_count = options->policies->len;
    return self;
}

static bool record(void *context, guint index, RecordedTrial *trial, GError **error)
{
    const WalTarget *self = context;
    const WalTargetOptions *options = self->options;
    const Policy *policy = options->policies->pdata[index];
    const SimulatorOptions *simulator = &options->simulator;
    SimulatorCosts costs = {0};
    g_ptr_array_set_size(self->traces, 0);
    for (uint64_t i = 0; i < options->schedules; i++) {
        progress_say("%s: schedule %" PRIu64 " of %" PRIu64, policy->name, i + 1,
                     options->schedules);
        Trace *trace =
            simulator_record(self->simulator, policy, (uint32_t)HASH_OF(options->seed, i), error);
        if (!trace)
            return false;
        g_ptr_array_add(self->traces, trace);
        simulator_count_costs(trace, &costs);
    }
    *trial = (RecordedTrial){.traces = self->traces,
                             .workload = "wal",
                             .policy = policy->name,
                             .variant = HASH_OF(simulator->segment_size, simulator->segments,
                                                simulator->old_segments, simulator->writers,
                                                simulator->preallocates),

                             .labels = {policy->name},
                             .figures = {(double)costs.checkpoint_syncs / (double)costs.checkpoints,
                                         (double)costs.commit_syncs / (double)costs.commits}};
    return true;
}

static void wal_target_free(void *context)
{
    WalTarget *self = context;
    g_ptr_array_unref(self->traces);
    simulator_free(self->simulator);
    g_free(self);
}

const Target wal_target = {
    .checker = "wal",
    .default_models = "posix,strict,ext4,xfs,btrfs",
    .label_names = {"policy"},
    .figure_names = {"syncs_per_checkpoint", "syncs_per_commit"},
    .decimals = 2,
    .prepare = prepare,
    .record = record,
    .free = wal_target_free,
};
