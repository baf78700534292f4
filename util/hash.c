#include "util/hash.h"

static guint bucket_of(gconstpointer key)
{
    return (guint) * (const Hash *)key;
}

static gboolean are_equal(gconstpointer a, gconstpointer b)
{
    return *(const Hash *)a == *(const Hash *)b;
}

GHashTable *hash_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(bucket_of, are_equal, g_free, free_value);
}
