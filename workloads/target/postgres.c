#include "crashgen/campaign/progress.h"
#include "util/array.h"
#include "workloads/postgres/scenarios.h"
#include "workloads/target/targets.h"

typedef struct {
    const PostgresTargetOptions *options;
    Scratch *scratch;
    Cluster *cluster;  /* of the latest build */
    GPtrArray *traces; /* that of the latest scenario */
} PostgresTarget;

static void *prepare(const void *own_options, guint *trial_count, GError **error)
{
    const PostgresTargetOptions *options = own_options;
    Scratch *scratch = scratch_new(NULL, error);
    if (!scratch)
        return NULL;
    PostgresTarget *self = g_new(PostgresTarget, 1);
    *self = (PostgresTarget){.options = options,
                             .scratch = scratch,
                             .traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free)};
    *trial_count =
        (options->bindirs ? g_strv_length(options->bindirs) : 1) * options->scenarios->len;
    return self;
}

static bool make_cluster(PostgresTarget *self, const char *typed, GError **error)
{
    const PostgresTargetOptions *options = self->options;
    g_clear_pointer(&self->cluster, cluster_free);
    g_autofree char *bindir = postgres_find_bindir(typed, error);
    if (!bindir)
        return false;
    progress_say("%s: initdb", typed ?: bindir);
    self->cluster =
        cluster_new(self->scratch, "pg", bindir, options->segment_size, options->settings, error);
    return self->cluster && scenarios_prepare(self->cluster, options->script, error);
}

static Hash variant_of(const PostgresTargetOptions *options)
{
    Hash variant = HASH_OF(options->segment_size);
    for (char **setting = options->settings; setting && *setting; setting++)
        variant = HASH_OF(variant, hash_text(*setting));
    if (options->script)
        ARRAY_EACH (const Statement, statement, options->script->statements)
            variant = HASH_OF(variant, hash_text(statement->sql));
    return variant;
}

static bool record(void *context, guint index, RecordedTrial *trial, GError **error)
{
    PostgresTarget *self = context;
    const PostgresTargetOptions *options = self->options;
    const guint per_build = options->scenarios->len;
    const char *typed = options->bindirs ? options->bindirs[index / per_build] : NULL;
    const Scenario *scenario = options->scenarios->pdata[index % per_build];
    g_ptr_array_set_size(self->traces, 0);
    if (index % per_build == 0 && !make_cluster(self, typed, error))
        return false;
    const char *label = typed ?: self->cluster->bindir;
    progress_say("%s: recording %s", label, scenario->name);
    Trace *trace =
        scenario_record(scenario, self->cluster, options->script, options->recording, error);
    if (!trace)
        return false;
    g_ptr_array_add(self->traces, trace);
    const Tally tally = tally_trace(trace);
    *trial = (RecordedTrial){
        .traces = self->traces,
        .workload = scenario->name,
        .policy = label,
        .variant = variant_of(options),
        .checker_argument = self->cluster->bindir,
        .labels = {label, scenario->name},
        .figures = {tally.checkpointer_wal_syncs, tally.other_wal_syncs, trace->sync_count}};
    return true;
}

static void postgres_target_free(void *context)
{
    PostgresTarget *self = context;
    g_ptr_array_unref(self->traces);
    g_clear_pointer(&self->cluster, cluster_free);
    scratch_free(self->scratch);
    g_free(self);
}

const Target postgres_target = {
    .checker = "postgres",
    .default_models = "posix",
    .label_names = {"bindir", "scenario"},
    .figure_names = {"checkpoint_wal_syncs", "other_wal_syncs", "syncs"},
    .prepare = prepare,
    .record = record,
    .free = postgres_target_free,
};
