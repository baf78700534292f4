#include "workloads/postgres/observer.h"

#include "crashgen/postgres/promises.h"

static void hear(void *observation, const PGresult *notice)
{
    if (observation)
        observation_hear(observation, PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY) ?: "");
}

static bool listen_to(PGconn *connection, const char *sql, Observation *observation, GError **error)
{
    PQsetNoticeReceiver(connection, hear, observation);
    const bool ok = sql_run(connection, sql, NULL, error);
    PQsetNoticeReceiver(connection, hear, NULL);
    return ok;
}

/* A connection to another database is not kept, as it would stop a DROP or a copy of that. */
static bool look_into(const Observer *observer, const Cluster *cluster, const char *database,
                      Observation *observation, GError **error)
{
    if (strcmp(database, "postgres") == 0)
        return listen_to(observer->connection, postgres_database_sql, observation, error);
    if (strcmp(database, "template1") == 0 && !observer->reads_template)
        return true;
    g_autoptr(PGconn) connection = cluster_connect(cluster, database, error);
    return connection && listen_to(connection, postgres_database_sql, observation, error);
}

static char *list_changes(GHashTable *before, GHashTable *now)
{
    GString *changes = g_string_new(NULL);
    GHashTableIter each;
    const char *key, *value;
    for (g_hash_table_iter_init(&each, now);
         g_hash_table_iter_next(&each, (gpointer *)&key, (gpointer *)&value);)
        if (!before || g_strcmp0(g_hash_table_lookup(before, key), value) != 0)
            g_string_append_printf(changes, "\t%s=%s", key, value);
    for (g_hash_table_iter_init(&each, before ?: now);
         g_hash_table_iter_next(&each, (gpointer *)&key, NULL);)
        if (!g_hash_table_contains(now, key))
            g_string_append_printf(changes, "\t%s=", key);
    return g_string_free(changes, false);
}

char *observer_look(Observer *observer, const Cluster *cluster, GError **error)
{
    if (PQstatus(observer->connection) != CONNECTION_OK) {
        observer_disconnect(observer);
        observer->connection = cluster_connect(cluster, "postgres", error);
    }
    g_auto(Observation) now = observation_new();
    if (!observer->connection ||
        !listen_to(observer->connection, postgres_cluster_sql, &now, error))
        return NULL;
    for (guint i = 0; i < now.databases->len; i++)
        if (!look_into(observer, cluster, now.databases->pdata[i], &now, error))
            return NULL;
    if (observer->is_promoted)
        observation_hear(&now, "fact promoted=1");
    g_autoptr(GHashTable) before = observer->facts;
    observer->facts = g_hash_table_ref(now.facts);
    return list_changes(before, now.facts);
}

bool observer_finds_true(Observer *observer, const char *query, GError **error)
{
    g_autofree char *answer = NULL;
    return sql_run(observer->connection, query, &answer, error) &&
           (strcmp(answer, "t") == 0 || fail(error, "this is not true even now: %s", query));
}

void observer_disconnect(Observer *observer)
{
    g_clear_pointer(&observer->connection, PQfinish);
}

void observer_clear(Observer *observer)
{
    observer_disconnect(observer);
    g_clear_pointer(&observer->facts, g_hash_table_unref);
}
