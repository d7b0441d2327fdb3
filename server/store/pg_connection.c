#include "store/pg_connection.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/check.h"
#include "base/clock.h"

static const char *field(const PGresult *result, int code)
{
    const char *value = PQresultErrorField(result, code);
    return value != NULL ? value : "";
}

static void on_notice(void *user, const PGresult *notice)
{
    struct pg_connection *connection = user;
    /* When the wait for a synchronous standby is cancelled, the commit reports success with only
     * this warning, though a failover would lose it. */
    if (strcmp(field(notice, PG_DIAG_SOURCE_FUNCTION), "SyncRepWaitForLSN") == 0 ||
        strcmp(field(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "FATAL") == 0) {
        error_set(&connection->failure, ERROR_UNAVAILABLE, "lost the database: %s",
                  field(notice, PG_DIAG_MESSAGE_PRIMARY));
    }
}

static void ignore_notice(void *user, const PGresult *notice)
{
    (void)user;
    (void)notice;
}

/* Sets what to wait for before the next step of logging in. If it has failed instead, this returns
 * false and fills in `error`, unless that holds a refusal, which says more than other failures. */
static bool await_login(const PGconn *pq, PostgresPollingStatusType status, struct pollfd *fd,
                        struct error *error)
{
    bool failed = status == PGRES_POLLING_FAILED || PQstatus(pq) == CONNECTION_BAD;
    *fd = (struct pollfd){failed ? -1 : PQsocket(pq),
                          status == PGRES_POLLING_READING ? POLLIN : POLLOUT, 0};
    if (failed && error->kind != ERROR_REFUSED)
        pg_error_of_connect(pq != NULL ? PQerrorMessage(pq) : "out of memory", error);
    return !failed;
}

static PGconn *race_addresses(const struct target *target, const struct db_host *host,
                              const struct addresses *addresses, int stagger_ms, int cancel_fd,
                              struct error *error)
{
    PGconn *logins[MAX_ADDRESSES];
    struct pollfd fds[1 + MAX_ADDRESSES] = {{cancel_fd, POLLIN, 0}};
    size_t started = 0;
    size_t failed = 0;
    int64_t next_ms = TIME_LONG_AGO;
    PGconn *winner = NULL;
    error_set(error, ERROR_UNAVAILABLE, "no answer");
    while (winner == NULL && failed < addresses->count && fds[0].revents == 0) {
        size_t failed_before = failed;
        int timeout_ms =
            started < addresses->count ? clock_timeout_ms(next_ms, clock_now_ms()) : -1;
        if (timeout_ms == 0) {
            next_ms = clock_now_ms() + stagger_ms;
            PGconn *pq = target_connect(target, host, addresses->text[started]);
            PQsetNoticeReceiver(pq, ignore_notice, NULL);
            PQsetErrorVerbosity(pq, PQERRORS_VERBOSE);
            logins[started++] = pq;
            failed += !await_login(pq, PGRES_POLLING_WRITING, &fds[started], error);
        } else if (poll(fds, 1 + started, timeout_ms) > 0) {
            for (size_t i = 0; i < started && winner == NULL; i++) {
                if (fds[1 + i].revents == 0)
                    continue;
                PostgresPollingStatusType status = PQconnectPoll(logins[i]);
                winner = status == PGRES_POLLING_OK ? logins[i] : NULL;
                failed += !await_login(logins[i], status, &fds[1 + i], error);
            }
        }
        if (failed > failed_before)
            next_ms = TIME_LONG_AGO;
    }
    for (size_t i = 0; i < started; i++)
        if (logins[i] != winner)
            PQfinish(logins[i]);
    return winner;
}

struct pg_connection *pg_connection_open(const struct target *target, const struct db_host *host,
                                         const struct addresses *addresses, int stagger_ms,
                                         int cancel_fd, struct error *error)
{
    PGconn *pq = race_addresses(target, host, addresses, stagger_ms, cancel_fd, error);
    if (pq == NULL)
        return NULL;
    struct pg_connection *connection = malloc(sizeof *connection);
    if (connection == NULL) {
        PQfinish(pq);
        error_memory(error);
        return NULL;
    }
    *connection = (struct pg_connection){.pq = pq, .cancel_fd = cancel_fd};
    PQsetErrorVerbosity(pq, PQERRORS_TERSE);
    PQsetNoticeReceiver(pq, on_notice, connection);
    /* This fails only on a broken connection, which the first query reports. */
    (void)PQsetnonblocking(pq, 1);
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

enum sql_status pg_connection_send(struct pg_connection *connection, char *sql, struct error *error)
{
    PQclear(connection->result);
    connection->result = NULL;
    if (sql == NULL) {
        error_memory(error);
        return SQL_BROKEN;
    }
    int unsent = PQsendQuery(connection->pq, sql) == 1 ? PQflush(connection->pq) : -1;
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

enum sql_status pg_connection_run(struct pg_connection *connection, char *sql, int64_t deadline_ms,
                                  struct error *error)
{
    enum sql_status status = pg_connection_send(connection, sql, error);
    while (status == SQL_PENDING) {
        struct pollfd fds[] = {
            {PQsocket(connection->pq), connection->sending ? POLLIN | POLLOUT : POLLIN, 0},
            {connection->cancel_fd, POLLIN, 0},
        };
        int ready = poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ms, clock_now_ms()));
        if (ready == 0 || fds[1].revents != 0)
            error_set(&connection->failure, ERROR_UNAVAILABLE,
                      "the database did not answer in time");
        status = pg_connection_transfer(connection, error) ? pg_connection_status(connection, error)
                                                           : SQL_BROKEN;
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
