#include "store/pg_login.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* libpq's own check believes what was announced at the login, and a pooler goes on announcing what
 * was true when it first connected. So the server itself is asked. */
#define ROLE_QUERY                                                                                 \
    "SELECT current_setting('transaction_read_only'), pg_is_in_recovery(), getdatabaseencoding()"

enum login_step {
    LOGIN_GOES_ON,
    LOGIN_SUCCEEDED,
    LOGIN_FAILED,
};

struct login {
    struct pg_connection *connection;
    bool asking; /* it has logged in, and sent ROLE_QUERY */
};

static enum login_step read_role(struct pg_connection *connection, struct pollfd *fd,
                                 struct error *error)
{
    enum sql_status status = pg_connection_advance(connection, error);
    *fd = pg_connection_pollfd(connection);
    if (status != SQL_DONE)
        return status == SQL_PENDING ? LOGIN_GOES_ON : LOGIN_FAILED;
    if (strcmp(pg_connection_value(connection, 0, ""), "off") != 0) {
        bool standby = strcmp(pg_connection_value(connection, 1, ""), "t") == 0;
        error_set(error, ERROR_UNAVAILABLE, "session is read-only%s",
                  standby ? ": the server is a standby" : "");
        return LOGIN_FAILED;
    }
    (void)snprintf(connection->encoding, sizeof connection->encoding, "%s",
                   pg_connection_value(connection, 2, ""));
    return LOGIN_SUCCEEDED;
}

/* Acts on what libpq says of the login, and sets what to wait for next. */
static enum login_step follow(struct login *login, PostgresPollingStatusType status,
                              struct pollfd *fd, struct error *error)
{
    PGconn *pq = login->connection->pq;
    if (status == PGRES_POLLING_FAILED || PQstatus(pq) == CONNECTION_BAD) {
        pg_error_of_connect(PQerrorMessage(pq), error);
        return LOGIN_FAILED;
    }
    if (status != PGRES_POLLING_OK) {
        *fd = (struct pollfd){PQsocket(pq), status == PGRES_POLLING_READING ? POLLIN : POLLOUT, 0};
        return LOGIN_GOES_ON;
    }
    PQsetErrorVerbosity(pq, PQERRORS_TERSE);
    /* This fails only on a broken connection, which the query reports. */
    (void)PQsetnonblocking(pq, 1);
    login->asking = true;
    if (pg_connection_send(login->connection, strdup(ROLE_QUERY), error) != SQL_PENDING)
        return LOGIN_FAILED;
    return read_role(login->connection, fd, error);
}

static enum login_step begin(struct login *login, PGconn *pq, int cancel_fd, struct pollfd *fd,
                             struct error *error)
{
    *login = (struct login){.connection = pg_connection_new(pq, cancel_fd, error)};
    if (login->connection == NULL)
        return LOGIN_FAILED;
    /* Only the verbose form of a failed login shows its SQLSTATE. */
    PQsetErrorVerbosity(pq, PQERRORS_VERBOSE);
    return follow(login, PGRES_POLLING_WRITING, fd, error);
}

static enum login_step resume(struct login *login, struct pollfd *fd, struct error *error)
{
    return login->asking ? read_role(login->connection, fd, error)
                         : follow(login, PQconnectPoll(login->connection->pq), fd, error);
}

struct pg_connection *pg_login(const struct target *target, const struct db_host *host,
                               const struct addresses *addresses, int stagger_ms, int cancel_fd,
                               struct error *error)
{
    struct login logins[MAX_ADDRESSES];
    struct pollfd fds[1 + MAX_ADDRESSES] = {{cancel_fd, POLLIN, 0}};
    size_t started = 0;
    size_t failed = 0;
    int64_t next_ms = TIME_LONG_AGO;
    struct pg_connection *winner = NULL;
    error_set(error, ERROR_UNAVAILABLE, "no answer");
    while (winner == NULL && failed < addresses->count && fds[0].revents == 0) {
        int timeout_ms =
            started < addresses->count ? clock_timeout_ms(next_ms, clock_now_ms()) : -1;
        int ready = poll(fds, 1 + started, timeout_ms);
        size_t at = 0;
        while (ready > 0 && at < started && fds[1 + at].revents == 0)
            at++;
        struct error failure;
        enum login_step step = LOGIN_GOES_ON;
        if (ready > 0 && at < started) {
            step = resume(&logins[at], &fds[1 + at], &failure);
        } else if (ready == 0) {
            at = started++;
            next_ms = clock_now_ms() + stagger_ms;
            step = begin(&logins[at], target_connect(target, host, addresses->text[at]), cancel_fd,
                         &fds[1 + at], &failure);
        }
        if (step == LOGIN_SUCCEEDED) {
            winner = logins[at].connection;
        } else if (step == LOGIN_FAILED) {
            fds[1 + at].fd = -1;
            failed++;
            next_ms = TIME_LONG_AGO;
            /* A server often listens on only one of a name's addresses, as with localhost. So its
             * refusal says more than what happened at the others. */
            if (error->kind != ERROR_REFUSED)
                *error = failure;
        }
    }
    for (size_t i = 0; i < started; i++)
        if (logins[i].connection != winner)
            pg_connection_close(logins[i].connection);
    return winner;
}
