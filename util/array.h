/* Typed access to GArray. */
#pragma once

#include <glib.h>

#define ARRAY_NEW(Type) g_array_new(false, true, sizeof(Type))
#define ARRAY_PUSH(array, Type, ...) g_array_append_vals(array, &(Type){__VA_ARGS__}, 1)
#define ARRAY_LAST(array, Type) g_array_index(array, Type, (array)->len - 1)
/* The array must not grow during the loop. */
#define ARRAY_EACH(Type, item, array)                                                              \
    for (Type *item = (Type *)(void *)(array)->data;                                               \
         item && item < (Type *)(void *)(array)->data + (array)->len; item++)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
