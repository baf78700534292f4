#include "crashgen/search/stages.h"
#include "util/array.h"

struct Rota {
    GRand *random;
    GHashTable *groups; /* of GArray */
    GQueue turns;       /* the groups that have items */
};

Rota *rota_new(GRand *random)
{
    Rota *rota = g_new0(Rota, 1);
    rota->random = random;
    rota->groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return rota;
}

void rota_free(Rota *rota)
{
    g_queue_clear(&rota->turns);
    g_hash_table_unref(rota->groups);
    g_free(rota);
}

void rota_add(Rota *rota, uint32_t group, uint32_t item)
{
    GArray *items = g_hash_table_lookup(rota->groups, GUINT_TO_POINTER(group));
    if (!items)
        g_hash_table_insert(rota->groups, GUINT_TO_POINTER(group), items = ARRAY_NEW(uint32_t));
    /* At either end: with more groups than budget, the early ones must not win. */
    if (!items->len)
        (g_rand_boolean(rota->random) ? g_queue_push_head : g_queue_push_tail)(&rota->turns, items);
    g_array_append_val(items, item);
}

bool rota_take(Rota *rota, uint32_t *item)
{
    GArray *items = g_queue_pop_head(&rota->turns);
    if (!items)
        return false;
    const guint index = (guint)g_rand_int_range(rota->random, 0, (gint32)items->len);
    *item = g_array_index(items, uint32_t, index);
    g_array_remove_index_fast(items, index);
    if (items->len)
        g_queue_push_tail(&rota->turns, items);
    return true;
}
