#include "workloads/postgres/driver.h"

#include <fcntl.h>
#include <stdio.h>

#include "util/interrupt.h"

enum { ATTEMPTS = 5, PATIENCE = 60 * G_TIME_SPAN_SECOND };

static void reconnect(Driver *driver, PGconn **connection)
{
    if (!driver->error && (!*connection || PQstatus(*connection) != CONNECTION_OK)) {
        g_clear_pointer(connection, PQfinish);
        *connection = cluster_connect(driver->cluster, &driver->error);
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

char *driver_ask(Driver *driver, const char *sql)
{
    char *value = NULL;
    for (int attempt = 1; reconnect(driver, &driver->client), !driver->error; attempt++) {
        GError *error = NULL;
        if (sql_run(driver->client, sql, &value, &error) || !forgive(driver, error, attempt))
            break;
    }
    return value ?: g_strdup("");
}

bool driver_ask_whether(Driver *driver, const char *sql)
{
    g_autofree char *answer = driver_ask(driver, sql);
    return strcmp(answer, "t") == 0;
}

void driver_await(Driver *driver, const char *sql)
{
    const int64_t deadline = g_get_monotonic_time() + PATIENCE;
    while (!driver_ask_whether(driver, sql) && !driver->error) {
        if (g_get_monotonic_time() > deadline)
            error_set(&driver->error, 0, "waited in vain for: %s", sql);
        g_usleep(2 * G_TIME_SPAN_MILLISECOND);
    }
}

static void acknowledge(Driver *driver)
{
    g_autofree char *fingerprint = driver_ask(driver, "SELECT powercut.fingerprint()");
    if (!driver->error &&
        dprintf(driver->acks, "commit %u %s\n", driver->commits++, fingerprint) < 0)
        error_set(&driver->error, errno, "cannot acknowledge a commit");
}

void driver_connect(Driver *driver)
{
    g_autofree char *path =
        g_build_filename(recording_directory(driver->recording), ACKS_NAME, NULL);
    driver->acks = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    reconnect(driver, &driver->admin);
    acknowledge(driver);
}

void driver_disconnect(Driver *driver)
{
    g_clear_pointer(&driver->client, PQfinish);
    g_clear_pointer(&driver->admin, PQfinish);
    fd_close(&driver->acks);
}

void driver_commit(Driver *driver, const char *sql)
{
    GError *error = NULL;
    reconnect(driver, &driver->client);
    /* Never sent again: whether it took effect, the fingerprint will tell. */
    if (!driver->error && !sql_run(driver->client, sql, NULL, &error))
        forgive(driver, error, 0);
    if (!driver->error && (PQstatus(driver->client) != CONNECTION_OK ||
                           PQtransactionStatus(driver->client) == PQTRANS_IDLE))
        acknowledge(driver);
}

void driver_insert(Driver *driver)
{
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO powercut.commits VALUES (%u, repeat('x', 1500))", ++driver->rows);
    driver_commit(driver, sql);
}

void driver_begin_checkpoint(Driver *driver)
{
    reconnect(driver, &driver->admin);
    if (!driver->error)
        PQsendQuery(driver->admin, "CHECKPOINT");
}

bool driver_is_checkpointing(Driver *driver)
{
    return !driver->error && PQconsumeInput(driver->admin) && PQisBusy(driver->admin);
}

void driver_end_checkpoint(Driver *driver)
{
    GError *error = NULL;
    for (int attempt = 1; !driver->error && !sql_finish(driver->admin, NULL, &error); attempt++)
        if (forgive(driver, g_steal_pointer(&error), attempt))
            driver_begin_checkpoint(driver);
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

void driver_release(Driver *driver, guint stall_count)
{
    Recorder *recorder = recording_recorder(driver->recording);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&recorder_backend(recorder)->mutex);
    g_array_set_size(driver->faults, driver->faults->len - stall_count);
    injector_release(recorder_injector(recorder));
}
