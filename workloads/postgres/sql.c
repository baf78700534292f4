#include "workloads/postgres/sql.h"

#include <poll.h>

#include "util/interrupt.h"

bool sql_is_busy(PGconn *connection)
{
    return PQconsumeInput(connection) && PQisBusy(connection) && !interrupt_signal();
}

static void serve_copy(PGconn *connection, ExecStatusType status, CopyInput input)
{
    if (status == PGRES_COPY_IN) {
        g_autofree char *data = input.take ? input.take(input.context) : g_strdup("");
        PQputCopyData(connection, data, (int)strlen(data));
        PQputCopyEnd(connection, NULL);
    }
    for (char *row; status == PGRES_COPY_OUT && PQgetCopyData(connection, &row, false) > 0;)
        PQfreemem(row);
}

PGresult *sql_finish(PGconn *connection, CopyInput input, GError **error)
{
    g_autoptr(PGresult) last = NULL;
    for (;;) {
        struct pollfd events[] = {{.fd = PQsocket(connection), .events = POLLIN},
                                  {.fd = interrupt_fd(), .events = POLLIN}};
        while (sql_is_busy(connection))
            poll(events, G_N_ELEMENTS(events), -1);
        if (interrupt_signal()) {
            error_set(error, 0, "interrupted");
            return NULL;
        }
        g_autoptr(PGresult) result = PQgetResult(connection);
        if (!result)
            break;
        serve_copy(connection, PQresultStatus(result), input);
        if (!last || PQresultStatus(last) != PGRES_FATAL_ERROR) {
            PQclear(last);
            last = g_steal_pointer(&result);
        }
    }
    if (PQresultStatus(last) != PGRES_FATAL_ERROR)
        return g_steal_pointer(&last);
    g_autofree char *complaint =
        g_strdup(last ? PQresultErrorMessage(last) : PQerrorMessage(connection));
    error_set(error, 0, "%s", g_strchomp(complaint));
    return NULL;
}

bool sql_run(PGconn *connection, const char *sql, char **value, GError **error)
{
    PQsendQuery(connection, sql);
    g_autoptr(PGresult) result = sql_finish(connection, (CopyInput){0}, error);
    if (result && value)
        *value = g_strdup(PQntuples(result) && PQnfields(result) ? PQgetvalue(result, 0, 0) : "");
    return result != NULL;
}
