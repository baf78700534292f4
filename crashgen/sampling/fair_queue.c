#include "crashgen/sampling/stages.h"
#include "util/array.h"

struct FairQueue {
    GRand *random;
    GHashTable *groups; /* of GArray */
    GQueue turns;       /* the groups that have items */
};

FairQueue *fair_queue_new(GRand *random)
{
    FairQueue *queue = g_new0(FairQueue, 1);
    queue->random = random;
    queue->groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return queue;
}

void fair_queue_free(FairQueue *queue)
{
    g_queue_clear(&queue->turns);
    g_hash_table_unref(queue->groups);
    g_free(queue);
}

void fair_queue_add(FairQueue *queue, uint32_t group, uint32_t item)
{
    GArray *items = g_hash_table_lookup(queue->groups, GUINT_TO_POINTER(group));
    if (!items)
        g_hash_table_insert(queue->groups, GUINT_TO_POINTER(group), items = ARRAY_NEW(uint32_t));
    /* At either end: with more groups than budget, the early ones must not win. */
    if (!items->len)
        (g_rand_boolean(queue->random) ? g_queue_push_head : g_queue_push_tail)(&queue->turns,
                                                                                items);
    g_array_append_val(items, item);
}

bool fair_queue_take(FairQueue *queue, uint32_t *item)
{
    GArray *items = g_queue_pop_head(&queue->turns);
    if (!items)
        return false;
    const guint index = (guint)g_rand_int_range(queue->random, 0, (gint32)items->len);
    *item = g_array_index(items, uint32_t, index);
    g_array_remove_index_fast(items, index);
    if (items->len)
        g_queue_push_tail(&queue->turns, items);
    return true;
}
