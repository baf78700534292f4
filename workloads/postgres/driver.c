#include "workloads/postgres/driver.h"

#include <fcntl.h>

#include "util/interrupt.h"

enum { ATTEMPTS = 5, CHECKPOINTS_INSIDE = 3, PATIENCE = 60 * G_TIME_SPAN_SECOND };

static void reconnect(Driver *driver, PGconn **connection)
{
    if (!driver->error && (!*connection || PQstatus(*connection) != CONNECTION_OK)) {
        g_clear_pointer(connection, PQfinish);
        *connection =
            connection == &driver->admin
                ? cluster_connect(driver->recorded, "postgres", &driver->error)
                : cluster_connect(driver->served, driver->database ?: "postgres", &driver->error);
    }
}

/* Whether to carry on as a client would after this error. Takes it over. */
static bool forgive(Driver *driver, GError *error, int attempt)
{
    if (driver->error || (driver->expects_errors && attempt < ATTEMPTS && !interrupt_signal()))
        g_error_free(error);
    else
        driver->error = error;
    return !driver->error;
}

static char *ask_on(Driver *driver, PGconn **connection, const char *sql)
{
    char *value = NULL;
    for (int attempt = 1; reconnect(driver, connection), !driver->error; attempt++) {
        GError *error = NULL;
        if (sql_run(*connection, sql, &value, &error) || !forgive(driver, error, attempt))
            break;
    }
    return value ?: g_strdup("");
}

char *driver_ask(Driver *driver, const char *sql)
{
    return ask_on(driver, &driver->client, sql);
}

void driver_do(Driver *driver, const char *sql)
{
    g_free(driver_ask(driver, sql));
}

bool driver_ask_whether(Driver *driver, const char *sql)
{
    g_autofree char *answer = driver_ask(driver, sql);
    return strcmp(answer, "t") == 0;
}

static void await_on(Driver *driver, PGconn **connection, const char *sql)
{
    const int64_t deadline = g_get_monotonic_time() + PATIENCE;
    while (!driver->error) {
        g_autofree char *answer = ask_on(driver, connection, sql);
        if (strcmp(answer, "t") == 0)
            return;
        if (!driver->error && g_get_monotonic_time() > deadline)
            error_set(&driver->error, 0, "waited in vain for: %s", sql);
        g_usleep(2 * G_TIME_SPAN_MILLISECOND);
    }
}

void driver_await(Driver *driver, const char *sql)
{
    await_on(driver, &driver->admin, sql);
}

void driver_await_served(Driver *driver, const char *sql)
{
    await_on(driver, &driver->client, sql);
}

G_GNUC_PRINTF(2, 3) static void write_ack(Driver *driver, const char *format, ...)
{
    if (driver->error || !driver->recording)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path =
        g_build_filename(recording_directory(driver->recording), ACKS_NAME, NULL);
    g_auto(Fd) acks = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(acks, line, strlen(line)) != (ssize_t)strlen(line))
        error_set(&driver->error, errno, "cannot acknowledge a commit");
}

void driver_acknowledge(Driver *driver, StepKind kind)
{
    g_autofree char *changes = NULL;
    for (int attempt = 1; driver->recording && !driver->error && !changes; attempt++) {
        GError *error = NULL;
        changes = observer_look(&driver->observer, driver->served, &error);
        if (!changes)
            forgive(driver, error, attempt);
    }
    if (changes && (*changes || kind == STEP_CHECKPOINT))
        write_ack(driver, "%s %u%s\n", postgres_step_words[kind], driver->steps++, changes);
}

/* SHOW takes no snapshot, so the client's transaction does not notice it. */
static void learn_commit_mode(Driver *driver)
{
    if (PQtransactionStatus(driver->client) == PQTRANS_INERROR)
        return;
    g_autofree char *mode = driver_ask(driver, "SHOW synchronous_commit");
    driver->is_async = strcmp(mode, "off") == 0;
}

void driver_begin(Driver *driver, StepKind kind)
{
    learn_commit_mode(driver);
    driver_acknowledge(driver, kind);
}

void driver_disconnect(Driver *driver)
{
    g_clear_pointer(&driver->client, PQfinish);
    g_clear_pointer(&driver->admin, PQfinish);
    observer_disconnect(&driver->observer);
}

void driver_clear(Driver *driver)
{
    driver_disconnect(driver);
    observer_clear(&driver->observer);
    g_clear_pointer(&driver->database, g_free);
}

/* False if the statement has ended instead. */
static bool await_hold(Driver *driver)
{
    while (sql_is_busy(driver->client) && !driver_holds_any(driver))
        g_usleep(G_TIME_SPAN_MILLISECOND);
    return driver_holds_any(driver);
}

/* The backend is first held in the open that makes a file, before it has asked for that to be
 * synced. A new backend has yet to open the catalogs, so its next open comes before it fills the
 * file. */
static void send_with_checkpoints(Driver *driver, const char *sql)
{
    driver_stall(driver, "create:*/[1-9]*:2s");
    PQsendQuery(driver->client, sql);
    for (int done = 0; done < CHECKPOINTS_INSIDE && await_hold(driver); done++) {
        injector_step(recorder_injector(recording_recorder(driver->recording)));
        if (await_hold(driver))
            driver_checkpoint(driver);
        driver_release(driver, 0);
    }
    driver_release(driver, 1);
}

PGresult *driver_execute(Driver *driver, Statement statement, GError **failure)
{
    const bool is_held = statement.has_checkpoints_inside && driver->recording;
    if (is_held && PQtransactionStatus(driver->client) == PQTRANS_IDLE)
        g_clear_pointer(&driver->client, PQfinish);
    if (PQstatus(driver->client) != CONNECTION_OK)
        learn_commit_mode(driver);
    if (driver->error)
        return NULL;
    /* Never sent again: whether it took effect, the facts will tell. */
    if (is_held)
        send_with_checkpoints(driver, statement.sql);
    else
        PQsendQuery(driver->client, statement.sql);
    PGresult *result = sql_finish(driver->client, statement.input, failure);
    const char *tag = result ? PQcmdStatus(result) : "";
    const bool was_async = driver->is_async;
    learn_commit_mode(driver);
    if (PQtransactionStatus(driver->client) != PQTRANS_IDLE && strcmp(tag, "COMMIT") != 0)
        return result;
    if (strcmp(tag, "CHECKPOINT") == 0)
        driver_acknowledge(driver, STEP_CHECKPOINT);
    else
        driver_acknowledge(driver, was_async || driver->is_async ? STEP_ASYNC : STEP_COMMIT);
    return result;
}

void driver_promise(Driver *driver, const char *query)
{
    if (driver->recording && !driver->error &&
        observer_finds_true(&driver->observer, query, &driver->error))
        write_ack(driver, "always %s\n", query);
}

static unsigned send_row(Driver *driver, PGconn **connection)
{
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO powercut.commits VALUES (%u, repeat('x', 1500))", ++driver->rows);
    reconnect(driver, connection);
    if (!driver->error)
        PQsendQuery(*connection, sql);
    return driver->rows;
}

static void finish_row(Driver *driver, PGconn *connection, unsigned id)
{
    if (driver->error)
        return;
    GError *error = NULL;
    g_autoptr(PGresult) result = sql_finish(connection, (CopyInput){0}, &error);
    if (!result)
        forgive(driver, error, 0);
    else if (!driver->is_async)
        write_ack(driver, "row %u\n", id);
}

void driver_insert(Driver *driver)
{
    const unsigned id = send_row(driver, &driver->client);
    finish_row(driver, driver->client, id);
}

void driver_insert_together(Driver *driver, unsigned clients, unsigned rounds)
{
    g_autofree PGconn **connections = g_new0(PGconn *, clients);
    g_autofree unsigned *ids = g_new0(unsigned, clients);
    for (unsigned i = 0; i < clients; i++)
        reconnect(driver, &connections[i]);
    unsigned unsent = clients * rounds, busy = 0;
    for (unsigned i = 0; (unsent || busy) && !driver->error; i = (i + 1) % clients) {
        if (ids[i] && !sql_is_busy(connections[i])) {
            finish_row(driver, connections[i], ids[i]);
            ids[i] = 0;
            busy--;
        } else if (!ids[i] && unsent) {
            ids[i] = send_row(driver, &connections[i]);
            unsent--;
            busy++;
        } else {
            g_thread_yield();
        }
    }
    for (unsigned i = 0; i < clients; i++)
        PQfinish(connections[i]);
}

void driver_begin_checkpoint(Driver *driver)
{
    reconnect(driver, &driver->admin);
    if (!driver->error)
        PQsendQuery(driver->admin, "CHECKPOINT");
}

bool driver_is_checkpointing(Driver *driver)
{
    return !driver->error && sql_is_busy(driver->admin);
}

void driver_end_checkpoint(Driver *driver)
{
    for (int attempt = 1; !driver->error; attempt++) {
        GError *error = NULL;
        g_autoptr(PGresult) result = sql_finish(driver->admin, (CopyInput){0}, &error);
        if (result || !forgive(driver, error, attempt))
            return;
        driver_begin_checkpoint(driver);
    }
}

void driver_checkpoint(Driver *driver)
{
    driver_begin_checkpoint(driver);
    driver_end_checkpoint(driver);
}

void driver_restart(Driver *driver)
{
    if (driver->error)
        return;
    cluster_kill(driver->recorded);
    driver_disconnect(driver);
    if (cluster_start(driver->recorded, driver->recording, NULL, &driver->error))
        driver_begin(driver, STEP_CHECKPOINT);
}

void driver_stall(Driver *driver, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *stall = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GMutexLocker) lock =
        g_mutex_locker_new(&recorder_backend(recording_recorder(driver->recording))->mutex);
    faults_add_stall(driver->faults, stall, NULL);
}

bool driver_holds_any(const Driver *driver)
{
    return injector_held_count(recorder_injector(recording_recorder(driver->recording))) > 0;
}

void driver_release(Driver *driver, guint stall_count)
{
    Recorder *recorder = recording_recorder(driver->recording);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder_backend(recorder)->mutex);
    g_array_set_size(driver->faults, driver->faults->len - stall_count);
    injector_release(recorder_injector(recorder));
}
