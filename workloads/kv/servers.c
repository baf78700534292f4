#include "workloads/kv/servers.h"

#include <libpq-fe.h>
#include <poll.h>
#include <string.h>

#include "workloads/kv/wakeup.h"

#define CREATE_SQL "CREATE TABLE IF NOT EXISTS kv (k bigint PRIMARY KEY, v bytea)"
#define PROBE_SQL "SELECT k, v FROM kv LIMIT 0"
#define READ_SQL "SELECT v FROM kv WHERE k = $1"
#define WRITE_SQL                                                                                  \
    "INSERT INTO kv (k, v) VALUES ($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v"
#define CONNECT_TIMEOUT_SECONDS "5"

enum {
    INT8_OID = 20,
    BYTEA_OID = 17,
    BINARY = 1,
    POLL_MS = 100,
    RECONNECT_PAUSE = 100 * G_TIME_SPAN_MILLISECOND,
    LAST_ANSWER_WAIT = 3 * G_TIME_SPAN_SECOND
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

typedef struct {
    const char *url;
    GMutex lock;
    GQueue idle;    /* of PGconn, with NULL for one that is to be made again */
    GQueue waiting; /* of Waiter: first come, first served, or some clients would starve */
} Server;

typedef struct {
    PGconn *connection;
    sem_t served;
} Waiter;

typedef struct {
    KvTarget target;
    unsigned count;
    Server servers[];
} Servers;

static bool fail_with(GError **error, const char *message)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(message));
    return fail(error, "%s", trimmed);
}

/* libpq quotes what it cannot parse, and takes the rest of a password with a bare @ or / for the
 * host, port or database, which its later messages show. */
static bool check_url(const char *url, GError **error)
{
    g_autoptr(PQconninfoOption) options = PQconninfoParse(url, NULL);
    bool ok = options != NULL;
    for (const PQconninfoOption *option = options; ok && option->keyword; option++) {
        const char *keyword = option->keyword, *value = option->val;
        if (!value || !*value)
            continue;
        if (g_str_equal(keyword, "port"))
            ok = !value[strspn(value, G_CSET_DIGITS ",")];
        else if (g_str_equal(keyword, "host") || g_str_equal(keyword, "dbname"))
            ok = !strchr(value + g_str_equal(keyword, "host"), '@');
        else if (g_str_equal(keyword, "user"))
            ok = !strstr(value, "password=");
    }
    return ok || fail(error, "the URL is malformed (it is not shown, for its password's sake); "
                             "check its port and parameters, and percent-encode any @, / or %%");
}

static void ignore_notice(void *context, const char *message)
{
}

static PGconn *connect_to(const Server *server, GError **error)
{
    /* What the URL says overrides what comes before it. */
    g_autoptr(PGconn) connection = PQconnectdbParams(
        (const char *[]){"connect_timeout", "fallback_application_name", "dbname", NULL},
        (const char *[]){CONNECT_TIMEOUT_SECONDS, "powercut kv", server->url, NULL}, true);
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, true) != 0) {
        fail_with(error, PQerrorMessage(connection));
        return NULL;
    }
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    return g_steal_pointer(&connection);
}

static bool check_patience(const KvTarget *target, GError **error)
{
    const int64_t stopped_at = target->stopped_at;
    return !stopped_at || g_get_monotonic_time() < stopped_at + LAST_ANSWER_WAIT ||
           fail(error, "no answer by the end of the run");
}

static bool await_result(const KvTarget *target, PGconn *connection, GError **error)
{
    for (int unsent; (unsent = PQflush(connection)) || PQisBusy(connection);) {
        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN};
        if (unsent < 0 || (poll(&socket, 1, POLL_MS) > 0 && !PQconsumeInput(connection)))
            return fail_with(error, PQerrorMessage(connection));
        if (!socket.revents && !check_patience(target, error))
            return false;
    }
    return true;
}

/* `request` has the parameters, if there are any. */
static bool execute(const KvTarget *target, PGconn *connection, const char *sql,
                    const KvRequest *request, GError **error)
{
    const KvRequest *given = request ?: &(KvRequest){0};
    const int64_t key = GINT64_TO_BE(given->key);
    if (!PQsendQueryParams(connection, sql, (request != NULL) + (given->value != NULL),
                           (const Oid[]){INT8_OID, BYTEA_OID},
                           (const char *[]){(const char *)&key, (const char *)given->value},
                           (const int[]){sizeof key, (int)given->length},
                           (const int[]){BINARY, BINARY}, BINARY))
        return fail_with(error, PQerrorMessage(connection));
    for (bool ok = true; await_result(target, connection, ok ? error : NULL);) {
        g_autoptr(PGresult) result = PQgetResult(connection);
        if (!result)
            return ok;
        if (ok && PQresultStatus(result) == PGRES_FATAL_ERROR)
            ok = fail_with(error, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                      ?: PQresultErrorMessage(result));
    }
    return false;
}

static PGconn *borrow(Server *server)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&server->lock);
    if (!g_queue_is_empty(&server->idle))
        return g_queue_pop_head(&server->idle);
    Waiter waiter;
    sem_init(&waiter.served, false, 0);
    g_queue_push_tail(&server->waiting, &waiter);
    g_clear_pointer(&lock, g_mutex_locker_free);
    wakeup_await(&waiter.served);
    return waiter.connection;
}

static void give_back(Server *server, PGconn *connection)
{
    if (PQtransactionStatus(connection) != PQTRANS_IDLE) /* broken, or still owed an answer */
        g_clear_pointer(&connection, PQfinish);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&server->lock);
    Waiter *waiter = g_queue_pop_head(&server->waiting);
    if (waiter) {
        waiter->connection = connection;
        sem_post(&waiter->served);
    } else {
        g_queue_push_tail(&server->idle, connection);
    }
}

static bool perform(KvTarget *target, KvRequest *request, GError **error)
{
    Servers *servers = (Servers *)target;
    const unsigned index = request->client % servers->count;
    Server *server = &servers->servers[index];
    const int64_t asked_at = g_get_monotonic_time();
    PGconn *connection = borrow(server);
    const int64_t served_at = g_get_monotonic_time();
    if (!connection && check_patience(target, error)) {
        connection = connect_to(server, error);
        if (!connection && !target->stopped_at)
            g_usleep(RECONNECT_PAUSE);
    }
    const bool ok = connection && execute(target, connection, request->value ? WRITE_SQL : READ_SQL,
                                          request, error);
    request->waits.queue += served_at - asked_at;
    request->waits.server = g_get_monotonic_time() - served_at;
    give_back(server, connection);
    if (!ok)
        g_prefix_error(error, "server %u: ", index + 1);
    return ok;
}

/* CREATE may fail where all is well: for want of a privilege, or in a race with another load. */
static bool ensure_table(const KvTarget *target, PGconn *connection, GError **error)
{
    g_autoptr(GError) problem = NULL;
    const bool is_created = execute(target, connection, CREATE_SQL, NULL, &problem);
    return execute(target, connection, PROBE_SQL, NULL, is_created ? &problem : NULL) ||
           fail(error, "cannot %s the table kv (k bigint primary key, v bytea): %s",
                is_created ? "use" : "create", problem->message);
}

static bool open_server(Servers *servers, unsigned index, uint64_t connections, GError **error)
{
    Server *server = &servers->servers[index];
    PGconn *connection = check_url(server->url, error) ? connect_to(server, error) : NULL;
    if (!connection)
        return false;
    g_queue_push_tail(&server->idle, connection);
    if (!ensure_table(&servers->target, connection, error))
        return false;
    g_autoptr(GError) refusal = NULL;
    while (server->idle.length < connections) {
        connection = connect_to(server, &refusal);
        if (!connection)
            break;
        g_queue_push_tail(&server->idle, connection);
    }
    if (refusal)
        note("server %u: its clients share %u connections, as it took no more: %s", index + 1,
             server->idle.length, refusal->message);
    return true;
}

KvTarget *kv_servers_open(char *const *urls, uint64_t clients, uint64_t most_connections,
                          GError **error)
{
    const unsigned count = g_strv_length((char **)urls);
    Servers *servers = g_malloc0(sizeof *servers + count * sizeof(Server));
    servers->target = (KvTarget){.perform = perform, .survives_errors = true};
    for (unsigned i = 0; i < count; i++) {
        servers->count++;
        servers->servers[i].url = urls[i];
        g_mutex_init(&servers->servers[i].lock);
        const uint64_t its_clients = clients / count + (i < clients % count);
        if (!open_server(servers, i, MIN(its_clients, most_connections), error)) {
            g_prefix_error(error, "server %u: ", i + 1);
            kv_servers_close(&servers->target);
            return NULL;
        }
    }
    return &servers->target;
}

void kv_servers_close(KvTarget *target)
{
    Servers *servers = (Servers *)target;
    for (unsigned i = 0; i < servers->count; i++) {
        g_queue_clear_full(&servers->servers[i].idle, (GDestroyNotify)PQfinish);
        g_mutex_clear(&servers->servers[i].lock);
    }
    g_free(servers);
}
