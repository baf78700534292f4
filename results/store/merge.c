#include "results/store/database.h"
#include "util/embed.h"

EMBED_TEXT(merge_sql, "results/store/merge.sql");

bool results_merge(Results *results, const char *source, GError **error)
{
    g_autofree char *path = path_resolve(source);
    g_autofree char *own_path = path_resolve(results->path);
    if (strcmp(path, own_path) == 0)
        return true;
    SQL(results, "ATTACH ? AS source", TEXT(path));
    database_begin(results);
    database_execute(results, merge_sql);
    const bool ok = database_check(results, error);
    database_execute(results, "DETACH source");
    if (!ok)
        g_prefix_error(error, "cannot merge %s into ", source);
    return database_check(results, ok ? error : NULL) && ok;
}
