/* An ordered map that is copied in constant time: copies share nodes until one is edited.
 *
 * This is what makes a crash state cost only what differs. Copies may live in different threads.
 * An edit invalidates the pointers that earlier calls returned for that map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL is the empty map. */
typedef struct MapNode *Map;

typedef struct {
    size_t size;
    void (*retain)(void *value); /* after a value's bytes were copied; may be NULL */
    void (*release)(void *value);
} MapType;

Map map_share(Map map);
void map_release(const MapType *type, Map map);

const void *map_get(Map map, uint64_t key);
/* The value with the nearest key at or below, or at or above, *key, which is set to that key. */
const void *map_floor(Map map, uint64_t *key);
const void *map_ceiling(Map map, uint64_t *key);

/* The value at `key`, for this map alone to change; zeroed if it is new. */
void *map_edit(const MapType *type, Map *map, uint64_t key);
/* Removes the keys from `first` to `last`, both included. */
void map_remove(const MapType *type, Map *map, uint64_t first, uint64_t last);

/* Visits, in key order, every key whose value may differ, and skips what the maps share. */
typedef void MapVisitor(void *context, uint64_t key, const void *before, const void *after);
void map_diff(Map before, Map after, MapVisitor *visit, void *context);

/* Visits the keys from `first` to `last`, both included, in order. `before` is NULL. */
void map_walk(Map map, uint64_t first, uint64_t last, MapVisitor *visit, void *context);

/* Keys must be below UINT64_MAX. */
#define MAP_EACH(Type, value, map)                                                                 \
    for (struct {                                                                                  \
             uint64_t key;                                                                         \
             const Type *item;                                                                     \
         } value = {0};                                                                            \
         (value.item = map_ceiling(map, &value.key)); value.key++)
