#include "store/pg_connection.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "store/migration.h"

static const char *field(const PGresult *result, int code)
{
    const char *value = PQresultErrorField(result, code);
    return value != NULL ? value : "";
}

static void on_notice(void *user, const PGresult *notice)
{
    struct pg_connection *connection = user;
    if (strcmp(field(notice, PG_DIAG_SQLSTATE), MIGRATION_WARNING) == 0)
        error_set(&connection->warning, ERROR_CONFLICT, "%s",
                  field(notice, PG_DIAG_MESSAGE_PRIMARY));
    /* When the wait for a synchronous standby is cancelled, the commit reports success with only
     * this warning, though a failover would lose it. */
    if (strcmp(field(notice, PG_DIAG_SOURCE_FUNCTION), "SyncRepWaitForLSN") == 0 ||
        strcmp(field(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "FATAL") == 0) {
        error_set(&connection->failure, ERROR_UNAVAILABLE, "lost the database: %s",
                  field(notice, PG_DIAG_MESSAGE_PRIMARY));
    }
}

struct pg_connection *pg_connection_new(PGconn *pq, int cancel_fd, struct error *error)
{
    struct pg_connection *connection = pq != NULL ? malloc(sizeof *connection) : NULL;
    if (connection == NULL) {
        PQfinish(pq);
        error_memory(error);
        return NULL;
    }
    *connection = (struct pg_connection){.pq = pq, .cancel_fd = cancel_fd};
    PQsetNoticeReceiver(pq, on_notice, connection);
    return connection;
}

void pg_connection_close(struct pg_connection *connection)
{
    if (connection != NULL) {
        PQclear(connection->result);
        PQfinish(connection->pq);
        free(connection);
    }
}

static enum sql_status report_broken(const struct pg_connection *connection, struct error *error)
{
    const char *message = PQerrorMessage(connection->pq);
    if (connection->failure.kind != ERROR_NONE)
        error_set(error, ERROR_UNAVAILABLE, "%s", connection->failure.text);
    else
        error_set(error, ERROR_UNAVAILABLE, "lost the database: %.*s", (int)strcspn(message, "\n"),
                  message);
    return SQL_BROKEN;
}

static bool send_with_arrays(PGconn *pq, const char *sql, const struct binary_array *arrays,
                             size_t count)
{
    const char *values[LIMIT_SINK_COLUMNS];
    int sizes[LIMIT_SINK_COLUMNS];
    int is_binary[LIMIT_SINK_COLUMNS];
    CHECK(count <= COUNT_OF(values));
    for (size_t i = 0; i < count; i++) {
        values[i] = arrays[i].bytes;
        sizes[i] = (int)arrays[i].size;
        is_binary[i] = 1;
    }
    return PQsendQueryParams(pq, sql, (int)count, NULL, values, sizes, is_binary, 0) == 1;
}

enum sql_status pg_connection_send(struct pg_connection *connection, char *sql, struct error *error)
{
    return pg_connection_send_arrays(connection, sql, NULL, 0, error);
}

enum sql_status pg_connection_send_arrays(struct pg_connection *connection, char *sql,
                                          const struct binary_array *arrays, size_t count,
                                          struct error *error)
{
    PQclear(connection->result);
    connection->result = NULL;
    if (sql == NULL) {
        error_memory(error);
        return SQL_BROKEN;
    }
    if (!encoding_check(connection->encoding, sql, error)) {
        free(sql);
        return SQL_FAILED;
    }
    bool queued = count > 0 ? send_with_arrays(connection->pq, sql, arrays, count)
                            : PQsendQuery(connection->pq, sql) == 1;
    int unsent = queued ? PQflush(connection->pq) : -1;
    free(sql);
    connection->sending = unsent > 0;
    return unsent < 0 ? report_broken(connection, error) : SQL_PENDING;
}

bool pg_connection_transfer(struct pg_connection *connection, struct error *error)
{
    int unsent = connection->sending ? PQflush(connection->pq) : 0;
    connection->sending = unsent > 0;
    bool ok = unsent >= 0;
    /* One read can leave the rest of a TLS record inside OpenSSL, where poll() does not see it. So
     * the last read is one that finds the socket empty. */
    for (int waiting = 1; ok && waiting > 0;) {
        if (ioctl(PQsocket(connection->pq), FIONREAD, &waiting) != 0)
            waiting = 0;
        ok = PQconsumeInput(connection->pq) == 1;
        if (PQisBusy(connection->pq) == 0)
            break;
    }
    if (ok && connection->failure.kind == ERROR_NONE)
        return true;
    report_broken(connection, error);
    return false;
}

/* An error without a SQLSTATE is libpq's own, about the connection. */
static enum sql_status report_result(const struct pg_connection *connection, struct error *error)
{
    const char *sqlstate = field(connection->result, PG_DIAG_SQLSTATE);
    if (sqlstate[0] == '\0')
        return report_broken(connection, error);
    return pg_error_of_query(sqlstate, field(connection->result, PG_DIAG_MESSAGE_PRIMARY), error);
}

static bool has_failed(const struct pg_connection *connection)
{
    return connection->result != NULL && PQresultStatus(connection->result) != PGRES_TUPLES_OK;
}

/* Rows arrive before the commit, so nothing counts until the server is ready for the next query. */
enum sql_status pg_connection_status(struct pg_connection *connection, struct error *error)
{
    while (PQisBusy(connection->pq) == 0) {
        PGresult *result = PQgetResult(connection->pq);
        if (connection->failure.kind != ERROR_NONE) {
            PQclear(result);
            return report_broken(connection, error);
        }
        if (result == NULL)
            return has_failed(connection) ? report_result(connection, error) : SQL_DONE;
        if (has_failed(connection) || PQresultStatus(result) == PGRES_COMMAND_OK) {
            PQclear(result);
            continue;
        }
        PQclear(connection->result);
        connection->result = result;
        on_notice(connection, result);
    }
    return SQL_PENDING;
}

enum sql_status pg_connection_advance(struct pg_connection *connection, struct error *error)
{
    return pg_connection_transfer(connection, error) ? pg_connection_status(connection, error)
                                                     : SQL_BROKEN;
}

enum sql_status pg_connection_run(struct pg_connection *connection, char *sql, int64_t deadline_ms,
                                  struct error *error)
{
    enum sql_status status = pg_connection_send(connection, sql, error);
    return status == SQL_PENDING ? pg_connection_wait(connection, deadline_ms, error) : status;
}

struct pollfd pg_connection_pollfd(const struct pg_connection *connection)
{
    if (connection == NULL)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){PQsocket(connection->pq),
                           connection->sending ? POLLIN | POLLOUT : POLLIN, 0};
}

enum sql_status pg_connection_wait(struct pg_connection *connection, int64_t deadline_ms,
                                   struct error *error)
{
    enum sql_status status = SQL_PENDING;
    while (status == SQL_PENDING) {
        struct pollfd fds[] = {
            pg_connection_pollfd(connection),
            {connection->cancel_fd, POLLIN, 0},
            pg_connection_pollfd(connection->sibling),
        };
        int ready = poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ms, clock_now_ms()));
        if (ready == 0 || fds[1].revents != 0)
            error_set(&connection->failure, ERROR_UNAVAILABLE,
                      "the database did not answer in time");
        if (connection->sibling != NULL && fds[2].revents != 0 &&
            !pg_connection_transfer(connection->sibling, NULL))
            connection->sibling = NULL;
        status = pg_connection_advance(connection, error);
    }
    return status;
}

const char *pg_connection_value(const struct pg_connection *connection, int column,
                                const char *otherwise)
{
    bool present = PQntuples(connection->result) > 0 && column < PQnfields(connection->result) &&
                   PQgetisnull(connection->result, 0, column) == 0;
    return present ? PQgetvalue(connection->result, 0, column) : otherwise;
}
