#include "workloads/target/targets.h"

enum { MOST_JOBS_PER_CORE = 16 };
/* A recovery has more to do than a clean start, and shares the cores with others. */
enum { LEAST_TIMEOUT = 5 * G_TIME_SPAN_SECOND, TIMEOUT_FACTOR = 15 };

typedef struct {
    const FileTargetOptions *options;
    Scratch *scratch;
    GPtrArray *traces; /* that of the latest file */
    char *argument;
} FileTarget;

static void *prepare(const void *own_options, guint *trial_count, GError **error)
{
    const FileTargetOptions *options = own_options;
    Scratch *scratch = scratch_new(NULL, error);
    if (!scratch)
        return NULL;
    FileTarget *self = g_new(FileTarget, 1);
    *self = (FileTarget){.options = options,
                         .scratch = scratch,
                         .traces = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free)};
    *trial_count = options->files->len;
    return self;
}

/* The number after `label` in a file, or UINT64_MAX. */
static uint64_t number_in(const char *path, const char *label)
{
    g_autofree char *text = NULL;
    const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    return (at ? g_ascii_strtoull(at + strlen(label), NULL, 10) : 0) ?: UINT64_MAX;
}

/* The second is a container's limit. */
static uint64_t available_memory(void)
{
    return MIN(number_in("/proc/meminfo", "MemAvailable:") << 10,
               number_in("/sys/fs/cgroup/memory.max", ""));
}

/* A server's start is mostly waiting, so it takes several to keep a core busy, and one more each
 * since they do not take turns. */
static uint32_t jobs_for(const Subject *subject, const Rehearsal *rehearsal)
{
    const uint64_t cores = g_get_num_processors();
    const uint64_t busy =
        subject->commands[ROLE_SERVE]
            ? cores * (uint64_t)rehearsal->time / (uint64_t)MAX(rehearsal->cpu, 1) + cores
            : cores;
    const uint64_t fitting = available_memory() / 3 / MAX(rehearsal->memory, 1);
    return (uint32_t)MAX(1, MIN(CLAMP(busy, cores, cores * MOST_JOBS_PER_CORE), fitting));
}

static Hash variant_of(const Subject *subject)
{
    Hash variant = HASH_OF(subject->promise, hash_text(subject->commands[ROLE_SETUP] ?: ""));
    for (guint i = 0; i < subject->steps->len; i++)
        variant = HASH_OF(variant, hash_text(subject->steps->pdata[i]));
    return variant;
}

static bool record(void *context, guint index, RecordedTrial *trial, GError **error)
{
    FileTarget *self = context;
    const FileTargetOptions *options = self->options;
    TargetFile *file = options->files->pdata[index];
    g_ptr_array_set_size(self->traces, 0);
    Rehearsal rehearsal = {0};
    if (!rehearse(file, &options->rehearsal, self->scratch, &rehearsal, error)) {
        g_clear_pointer(&rehearsal.trace, trace_free);
        return false;
    }
    g_ptr_array_add(self->traces, rehearsal.trace);
    g_free(self->argument);
    self->argument = subject_write(file->subject);
    const uint32_t jobs = options->jobs ?: jobs_for(file->subject, &rehearsal);
    *trial = (RecordedTrial){
        .traces = self->traces,
        .workload = file->name,
        .variant = variant_of(file->subject),
        .checker_argument = self->argument,
        .jobs = jobs,
        .timeout = options->rehearsal.timeout ? 0 : LEAST_TIMEOUT + TIMEOUT_FACTOR * rehearsal.time,
        .labels = {file->name},
        .figures = {file->subject->steps->len, rehearsal.trace->sync_count, jobs}};
    return true;
}

static void file_target_free(void *context)
{
    FileTarget *self = context;
    g_ptr_array_unref(self->traces);
    scratch_free(self->scratch);
    g_free(self->argument);
    g_free(self);
}

const Target file_target = {
    .checker = "target",
    .default_models = "posix",
    .label_names = {"target"},
    .figure_names = {"steps", "syncs", "jobs"},
    .prepare = prepare,
    .record = record,
    .free = file_target_free,
};
