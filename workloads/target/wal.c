#include <inttypes.h>

#include "crashgen/campaign/progress.h"
#include "util/array.h"
#include "util/text.h"
#include "workloads/simulator/proof.h"
#include "workloads/target/targets.h"

enum { RACE_PREEMPTIONS = 2, RACE_SEGMENTS = 3 };
#define MOST_STEPS UINT64_C(2000000000)

typedef struct {
    Proof proof;
    GError *error;
} Task;

typedef struct {
    const WalTargetOptions *options;
    GPtrArray *models;
    GArray *shapes;       /* of SimulatorOptions: the logs whose schedules are searched */
    GArray *tasks;        /* by policy, and then by shape */
    Simulator *simulator; /* NULL without random schedules */
    GPtrArray *recorded;  /* those of the latest policy */
    GPtrArray *traces;    /* the same, after those of its tasks */
    char *workload;
} WalTarget;

static void task_clear(void *pointer)
{
    Task *task = pointer;
    proof_clear(&task->proof);
    g_clear_error(&task->error);
}

static void wal_target_free(WalTarget *self)
{
    g_ptr_array_unref(self->models);
    g_array_unref(self->shapes);
    g_array_unref(self->tasks);
    g_clear_pointer(&self->simulator, simulator_free);
    g_ptr_array_unref(self->recorded);
    g_ptr_array_unref(self->traces);
    g_free(self->workload);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WalTarget, wal_target_free)

static WalTarget *wal_target_new(const WalTargetOptions *options)
{
    WalTarget *self = g_new(WalTarget, 1);
    *self = (WalTarget){.options = options,
                        .models = g_ptr_array_new(),
                        .shapes = ARRAY_NEW(SimulatorOptions),
                        .tasks = ARRAY_NEW(Task),
                        .recorded = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free),
                        .traces = g_ptr_array_new()};
    g_array_set_clear_func(self->tasks, task_clear);
    ARRAY_EACH (const Source, source, options->study->sources)
        g_ptr_array_add(self->models, (void *)source->model);
    return self;
}

static void run_task(void *pointer, void *finished)
{
    Task *task = pointer;
    const BoundedSearch *search = &task->proof.search;
    if (proof_run(&task->proof, &task->error) && !search->is_finished)
        error_set(&task->error, 0,
                  "%s: its schedules take more than the limit of %" PRIu64 " steps",
                  search->policy->name, MOST_STEPS);
    g_async_queue_push(finished, task);
}

/* For each policy and shape. */
static bool search_schedules(WalTarget *self, BoundedSearch search, GError **error)
{
    const GPtrArray *chosen = self->options->policies;
    const CampaignOptions *campaign = &self->options->study->options;
    const Medium medium = {.sector = campaign->sector, .has_garbage = campaign->has_garbage};
    search.most_steps = MOST_STEPS;
    for (guint i = 0; i < chosen->len; i++)
        ARRAY_EACH (const SimulatorOptions, shape, self->shapes) {
            search.policy = chosen->pdata[i];
            search.options = shape;
            ARRAY_PUSH(self->tasks, Task,
                       .proof = {.search = search, .models = self->models, .medium = medium});
        }
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    GThreadPool *pool = g_thread_pool_new(
        run_task, finished, (gint)CLAMP(self->tasks->len, 1, campaign->jobs), true, NULL);
    ARRAY_EACH (Task, task, self->tasks)
        g_thread_pool_push(pool, task, NULL);
    const Task *failed = NULL;
    for (guint done = 0; done < self->tasks->len && !failed; done++) {
        progress_say("searching schedules: %u of %u parts", done, self->tasks->len);
        const Task *task = g_async_queue_pop(finished);
        failed = task->error ? task : NULL;
    }
    g_thread_pool_free(pool, true, true);
    return !failed || fail(error, "%s", failed->error->message);
}

static const Task *task_at(const WalTarget *self, guint policy, guint shape)
{
    return &g_array_index(self->tasks, Task, policy * self->shapes->len + shape);
}

/* A trial's traces begin with those that the search has seen fail. */
static RecordedTrial begin_trial(const WalTarget *self, guint index)
{
    const Policy *policy = self->options->policies->pdata[index];
    const SimulatorOptions *simulator = &self->options->simulator;
    g_ptr_array_set_size(self->traces, 0);
    for (guint i = 0; i < self->shapes->len; i++)
        g_ptr_array_extend(self->traces, task_at(self, index, i)->proof.witnesses, NULL, NULL);
    return (RecordedTrial){.traces = self->traces,
                           .workload = self->workload ?: "wal",
                           .policy = policy->name,
                           .variant = HASH_OF(simulator->segment_size, simulator->segments,
                                              simulator->old_segments, simulator->writers,
                                              simulator->preallocates),
                           .labels = {policy->name}};
}

/* Random schedules find a rare race only by luck, so the races of a small log are searched too. */
static void *prepare_sample(const void *own_options, guint *trial_count, GError **error)
{
    const WalTargetOptions *options = own_options;
    const CampaignOptions *campaign = &options->study->options;
    g_autoptr(WalTarget) self = wal_target_new(options);
    *trial_count = options->policies->len;
    if (!campaign->first_cut && !campaign->last_cut) /* those are cuts of the user's log */
        ARRAY_PUSH(self->shapes, SimulatorOptions, .segment_size = WAL_MIN_SEGMENT,
                   .segments = MIN(options->simulator.segments, RACE_SEGMENTS), .old_segments = 1,
                   .writers = 1, .preallocates = options->simulator.preallocates);
    self->simulator = simulator_new(&options->simulator, error);
    const BoundedSearch races = {.preemptions = RACE_PREEMPTIONS, .only_at_races = true};
    return self->simulator && search_schedules(self, races, error) ? g_steal_pointer(&self) : NULL;
}

static bool record_sample(void *context, guint index, RecordedTrial *trial, GError **error)
{
    const WalTarget *self = context;
    const WalTargetOptions *options = self->options;
    const Policy *policy = options->policies->pdata[index];
    SimulatorCosts costs = {0};
    *trial = begin_trial(self, index);
    g_ptr_array_set_size(self->recorded, 0);
    for (uint64_t i = 0; i < options->schedules; i++) {
        progress_say("%s: schedule %" PRIu64 " of %" PRIu64, policy->name, i + 1,
                     options->schedules);
        Trace *trace = simulator_record(self->simulator, policy,
                                        (uint32_t)HASH_OF(options->study->options.seed, i), error);
        if (!trace)
            return false;
        g_ptr_array_add(self->recorded, trace);
        g_ptr_array_add(self->traces, trace);
        simulator_count_costs(trace, &costs);
    }
    trial->figures[0] = (double)costs.checkpoint_syncs / (double)costs.checkpoints;
    trial->figures[1] = (double)costs.commit_syncs / (double)costs.commits;
    return true;
}

char *wal_describe_bound(const WalTargetOptions *options)
{
    const SimulatorOptions *log = &options->simulator;
    g_autofree char *fewest = options->fewest_old_segments < log->old_segments
                                  ? g_strdup_printf("%" PRIu64 " or ", options->fewest_old_segments)
                                  : NULL;
    return g_strdup_printf("up to %" PRIu64 " preemption%s: %" PRIu64 " writer%s, %" PRIu64
                           " segment%s, checkpoints of %s%" PRIu64 "%s",
                           options->preemptions, plural(options->preemptions), log->writers,
                           plural(log->writers), log->segments, plural(log->segments), fewest ?: "",
                           log->old_segments, log->preallocates ? ", preallocating" : "");
}

static void *prepare_bounded(const void *own_options, guint *trial_count, GError **error)
{
    const WalTargetOptions *options = own_options;
    g_autoptr(WalTarget) self = wal_target_new(options);
    g_autofree char *bound = wal_describe_bound(options);
    self->workload = g_strconcat("wal with ", bound, NULL);
    *trial_count = options->policies->len;
    SimulatorOptions shape = options->simulator;
    for (shape.old_segments = options->fewest_old_segments;
         shape.old_segments <= options->simulator.old_segments; shape.old_segments++)
        g_array_append_val(self->shapes, shape);
    const BoundedSearch all = {.preemptions = (uint32_t)options->preemptions};
    return search_schedules(self, all, error) ? g_steal_pointer(&self) : NULL;
}

/* The campaigns decide the traces once more, and store what they find. */
static bool record_bounded(void *context, guint index, RecordedTrial *trial, GError **error)
{
    const WalTarget *self = context;
    *trial = begin_trial(self, index);
    g_ptr_array_add(self->traces, task_at(self, index, 0)->proof.plain);
    for (guint i = 0; i < self->shapes->len; i++) {
        const BoundedSearch *search = &task_at(self, index, i)->proof.search;
        trial->figures[0] += (double)search->runs;
        trial->figures[1] += (double)search->crash_keys;
    }
    return true;
}

#define DEFAULT_MODELS "posix,strict,ext4,xfs,btrfs"

const Target wal_target = {
    .checker = "wal",
    .default_models = DEFAULT_MODELS,
    .label_names = {"policy"},
    .figure_names = {"syncs_per_checkpoint", "syncs_per_commit"},
    .decimals = 2,
    .prepare = prepare_sample,
    .record = record_sample,
    .free = (GDestroyNotify)wal_target_free,
};

const Target wal_bounded_target = {
    .checker = "wal",
    .default_models = DEFAULT_MODELS,
    .label_names = {"policy"},
    .figure_names = {"schedules", "cuts"},
    .prepare = prepare_bounded,
    .record = record_bounded,
    .free = (GDestroyNotify)wal_target_free,
};
