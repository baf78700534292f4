#include "results/explain/ablation.h"

#include "results/explain/reconstruction.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/text.h"

static void sync_group_clear(void *pointer)
{
    SyncGroup *group = pointer;
    g_free(group->path);
    g_string_free(group->seqs, true);
}

GArray *sync_groups_of(const Trace *trace)
{
    GArray *groups = ARRAY_NEW(SyncGroup);
    g_array_set_clear_func(groups, sync_group_clear);
    g_autoptr(GHashTable) positions = hash_table_new(NULL); /* counted from 1 */
    g_auto(Cursor) cursor = cursor_new(trace);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (!op_is_sync(op))
            continue;
        g_auto(OpPaths) paths = op_paths(&cursor, seq);
        g_autofree char *path = op_syncs_all(op) ? g_strdup_printf("(%s)", op_kind_name(op->kind))
                                                 : text_fold_numbers(paths.path);
        const char *stack = trace_stack(trace, op);
        const Hash key = hash_text(stack ?: path);
        if (!g_hash_table_contains(positions, &key)) {
            ARRAY_PUSH(groups, SyncGroup, .path = g_steal_pointer(&path), .stack = stack,
                       .seqs = g_string_new(NULL));
            g_hash_table_insert(positions, hash_key(key), GUINT_TO_POINTER(groups->len));
        }
        SyncGroup *group = &g_array_index(
            groups, SyncGroup, GPOINTER_TO_UINT(g_hash_table_lookup(positions, &key)) - 1);
        g_string_append_printf(group->seqs, "%d ", seq);
        group->count++;
    }
    return groups;
}

/* Otherwise it has shrunk to a failure, with the same acks, that the program has with all its
 * syncs. */
static bool is_due_to_ablation(const Reconstruction *rebuilt)
{
    const Reconstruction *first = reconstruction_first(rebuilt);
    return plan_rules_out(first->baseline, first->state->cut, first->state->losses);
}

static bool sync_group_try(SyncGroup *group, Results *results, CampaignOptions options,
                           const Trace *trace, GError **error)
{
    g_autofree char *label = g_strconcat("without the syncs of ", group->path, NULL);
    g_autoptr(GPtrArray) traces = g_ptr_array_new();
    g_ptr_array_add(traces, (void *)trace);
    options.workload = trace->workload;
    options.policy = label;
    options.dropped_syncs = group->seqs->str;
    g_autoptr(GArray) findings =
        results_run_campaign(results, &options, traces, &group->campaign, error)
            ? results_findings_of(results, group->campaign.id, error)
            : NULL;
    group->finding = 0;
    for (guint i = 0; findings && i < findings->len && !group->finding; i++) {
        const int64_t id = g_array_index(findings, int64_t, i);
        g_autoptr(Reconstruction) rebuilt = reconstruction_load(results, id, error);
        if (!rebuilt)
            return false;
        group->finding = is_due_to_ablation(rebuilt) ? id : 0;
    }
    return findings != NULL;
}

bool ablation_run(GArray *groups, Results *results, CampaignOptions *options, const Trace *trace,
                  SpareSyncs *spare, GError **error)
{
    g_autoptr(GString) seqs = g_string_new(NULL);
    *spare = (SpareSyncs){.group = {.path = "every group that is not needed"}};
    ARRAY_EACH (SyncGroup, group, groups) {
        if (!sync_group_try(group, results, *options, trace, error))
            return false;
        options->jobs = group->campaign.totals.jobs;
        if (!group->finding) {
            g_string_append(seqs, group->seqs->str);
            spare->count++;
        }
    }
    spare->group.seqs = seqs;
    const bool ok =
        spare->count < 2 || sync_group_try(&spare->group, results, *options, trace, error);
    spare->group.seqs = NULL;
    return ok && (!interrupt_signal() || fail(error, "interrupted"));
}
