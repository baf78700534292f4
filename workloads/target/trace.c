#include "workloads/target/targets.h"

static void *prepare(const void *trace, guint *trial_count, GError **error)
{
    GPtrArray *traces = g_ptr_array_new();
    g_ptr_array_add(traces, (void *)trace);
    *trial_count = 1;
    return traces;
}

static bool record(void *self, guint index, RecordedTrial *trial, GError **error)
{
    const GPtrArray *traces = self;
    *trial =
        (RecordedTrial){.traces = traces, .workload = ((const Trace *)traces->pdata[0])->workload};
    return true;
}

const Target trace_target = {
    .default_models = "posix",
    .prepare = prepare,
    .record = record,
    .free = (GDestroyNotify)g_ptr_array_unref,
};
