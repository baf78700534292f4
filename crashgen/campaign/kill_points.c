#include "crashgen/campaign/kill_points.h"

#include "util/array.h"

typedef struct {
    Seq cut;
    uint64_t rank;
    Hash lot;
} Point;

static int best_first(gconstpointer first, gconstpointer second)
{
    const Point *a = first, *b = second;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->lot, b->lot);
}

GArray *kill_points(const Plan *plan, uint64_t seed, Seq first_cut, Seq last_cut)
{
    const Trace *trace = plan->trace;
    g_autoptr(GArray) points = ARRAY_NEW(Point);
    g_autoptr(GHashTable) repeats = g_hash_table_new(NULL, NULL);
    Seq all_durable_at = 0;
    for (Seq cut = 1; cut <= trace->last; cut++) {
        all_durable_at = MAX(all_durable_at, plan_op_durable_at(plan, cut));
        const Op *next = cut < trace->last ? trace_op(trace, cut + 1) : NULL;
        if (all_durable_at <= cut || cut < first_cut || cut > last_cut ||
            trace_is_amid_stores(trace, cut))
            continue;
        gpointer shape = GUINT_TO_POINTER(next ? next->shape : 0);
        const guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(repeats, shape));
        g_hash_table_insert(repeats, shape, GUINT_TO_POINTER(seen + 1));
        ARRAY_PUSH(points, Point, .cut = cut, .lot = HASH_OF(seed, (uint64_t)cut),
                   .rank = seen + (!next || op_is_sync(next) ? 0 : (uint64_t)MAX_OPERATIONS));
    }
    g_array_sort(points, best_first);
    GArray *cuts = ARRAY_NEW(Seq);
    ARRAY_EACH (const Point, point, points)
        g_array_append_val(cuts, point->cut);
    return cuts;
}
