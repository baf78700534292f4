/* A treap whose priorities are a function of the key. Maps with the same keys have the same shape,
 * so a diff can walk two of them in step. */
#include "trace/tree/map.h"

#include <glib.h>
#include <stdatomic.h>
#include <string.h>

struct MapNode {
    atomic_uint references;
    uint32_t priority;
    uint64_t key;
    Map left, right;
    uint64_t value[];
};

/* Salted, so that no trace can be made to degenerate the shape. Results never depend on it. */
static uint64_t salt;

__attribute__((constructor)) static void choose_salt(void)
{
    salt = (uint64_t)g_get_real_time();
}

static uint32_t priority_of(uint64_t key)
{
    key = (key + salt) * 0x9e3779b97f4a7c15U;
    return (uint32_t)((key ^ key >> 32) * 0xd6e8feb86659fd93U >> 32);
}

static bool outranks(uint32_t priority, uint64_t key, Map other)
{
    return priority != other->priority ? priority > other->priority : key > other->key;
}

Map map_share(Map map)
{
    if (map)
        atomic_fetch_add_explicit(&map->references, 1, memory_order_relaxed);
    return map;
}

void map_release(const MapType *type, Map map)
{
    if (!map || atomic_fetch_sub_explicit(&map->references, 1, memory_order_acq_rel) > 1)
        return;
    if (type->release)
        type->release(map->value);
    map_release(type, map->left);
    map_release(type, map->right);
    g_free(map);
}

/* Trades a reference to `node` for a node that nobody else holds. */
static Map own(const MapType *type, Map node)
{
    if (atomic_load_explicit(&node->references, memory_order_acquire) == 1)
        return node;
    Map copy = g_malloc(sizeof *copy + type->size);
    *copy = (struct MapNode){1, node->priority, node->key, map_share(node->left),
                             map_share(node->right)};
    memcpy(copy->value, node->value, type->size);
    if (type->retain)
        type->retain(copy->value);
    map_release(type, node);
    return copy;
}

const void *map_get(Map map, uint64_t key)
{
    while (map && map->key != key)
        map = key < map->key ? map->left : map->right;
    return map ? map->value : NULL;
}

static const void *nearest(Map map, uint64_t *key, bool below)
{
    Map best = NULL;
    while (map && map->key != *key) {
        const bool is_below = map->key < *key;
        if (is_below == below)
            best = map;
        map = is_below ? map->right : map->left;
    }
    if (map)
        return map->value;
    if (!best)
        return NULL;
    *key = best->key;
    return best->value;
}

const void *map_floor(Map map, uint64_t *key)
{
    return nearest(map, key, true);
}

const void *map_ceiling(Map map, uint64_t *key)
{
    return nearest(map, key, false);
}

/* Consumes `map`. Keys below `key` go to *low, the others to *high. */
static void split(const MapType *type, Map map, uint64_t key, Map *low, Map *high)
{
    while (map) {
        map = own(type, map);
        if (map->key < key) {
            *low = map;
            low = &map->right;
            map = *low;
        } else {
            *high = map;
            high = &map->left;
            map = *high;
        }
    }
    *low = *high = NULL;
}

static Map join(const MapType *type, Map low, Map high)
{
    if (!low || !high)
        return low ? low : high;
    if (outranks(low->priority, low->key, high)) {
        low = own(type, low);
        low->right = join(type, low->right, high);
        return low;
    }
    high = own(type, high);
    high->left = join(type, low, high->left);
    return high;
}

void *map_edit(const MapType *type, Map *map, uint64_t key)
{
    const uint32_t priority = priority_of(key);
    while (*map && !outranks(priority, key, *map)) {
        Map node = *map = own(type, *map);
        if (node->key == key)
            return node->value;
        map = key < node->key ? &node->left : &node->right;
    }
    Map node = g_malloc(sizeof *node + type->size);
    *node = (struct MapNode){1, priority, key, NULL, NULL};
    memset(node->value, 0, type->size);
    split(type, *map, key, &node->left, &node->right);
    *map = node;
    return node->value;
}

static Map top_within(Map map, uint64_t first, uint64_t last)
{
    while (map && (map->key < first || map->key > last))
        map = map->key < first ? map->right : map->left;
    return map;
}

void map_remove(const MapType *type, Map *map, uint64_t first, uint64_t last)
{
    if (!top_within(*map, first, last))
        return;
    while (*map && ((*map)->key < first || (*map)->key > last)) {
        Map node = *map = own(type, *map);
        map = node->key < first ? &node->right : &node->left;
    }
    Map low, removed, high = NULL;
    split(type, *map, first, &low, &removed);
    if (last < UINT64_MAX)
        split(type, removed, last + 1, &removed, &high);
    map_release(type, removed);
    *map = join(type, low, high);
}

void map_walk(Map map, uint64_t first, uint64_t last, MapVisitor *visit, void *context)
{
    for (; (map = top_within(map, first, last)); map = map->right) {
        map_walk(map->left, first, last, visit, context);
        visit(context, map->key, NULL, map->value);
    }
}

static void diff_within(Map before, Map after, uint64_t first, uint64_t last, MapVisitor *visit,
                        void *context)
{
    before = top_within(before, first, last);
    after = top_within(after, first, last);
    if (before == after)
        return;
    /* The higher top is in both maps only if it is the top of both. */
    const bool after_leads = !before || (after && outranks(after->priority, after->key, before));
    const uint64_t key = after_leads ? after->key : before->key;
    const bool in_before = before && before->key == key, in_after = after && after->key == key;
    if (key > first)
        diff_within(before, after, first, key - 1, visit, context);
    visit(context, key, in_before ? before->value : NULL, in_after ? after->value : NULL);
    if (key < last)
        diff_within(before, after, key + 1, last, visit, context);
}

void map_diff(Map before, Map after, MapVisitor *visit, void *context)
{
    diff_within(before, after, 0, UINT64_MAX, visit, context);
}
