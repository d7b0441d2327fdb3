#include "store/link.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/check.h"
#include "base/clock.h"

/* By SQLSTATE, or its class. */
static const struct {
    const char *state;
    enum outcome outcome;
    enum error_kind kind;
} verdicts[] = {
    {"08", OUTCOME_BROKEN, ERROR_UNAVAILABLE},    /* connection exception; also a pooler's errors */
    {"22021", OUTCOME_FAILED, ERROR_INVALID},     /* not UTF-8 */
    {"22P05", OUTCOME_FAILED, ERROR_INVALID},     /* not in the database's encoding */
    {"25006", OUTCOME_BROKEN, ERROR_UNAVAILABLE}, /* read-only: another host may be the writer */
    {"3F000", OUTCOME_MISSING, ERROR_UNAVAILABLE},
    {"40001", OUTCOME_BUSY, ERROR_UNAVAILABLE},
    {"40P01", OUTCOME_BUSY, ERROR_UNAVAILABLE},
    {"42501", OUTCOME_DENIED, ERROR_REFUSED},
    {"42703", OUTCOME_CLASH, ERROR_REFUSED},
    {"42710", OUTCOME_CLASH, ERROR_REFUSED},
    {"42723", OUTCOME_CLASH, ERROR_REFUSED},
    {"42883", OUTCOME_MISSING, ERROR_UNAVAILABLE},
    {"42P01", OUTCOME_MISSING, ERROR_UNAVAILABLE},
    {"42P07", OUTCOME_CLASH, ERROR_REFUSED},
    {"55P03", OUTCOME_BUSY, ERROR_UNAVAILABLE},
    {"57014", OUTCOME_BUSY, ERROR_UNAVAILABLE}, /* statement_timeout */
    {"57P", OUTCOME_BROKEN, ERROR_UNAVAILABLE}, /* shutdown, crash, terminated */
};

static const char *field(const PGresult *result, int code)
{
    const char *value = PQresultErrorField(result, code);
    return value != NULL ? value : "";
}

static void on_notice(void *user, const PGresult *notice)
{
    struct link *link = user;
    /* When the wait for a synchronous standby is cancelled, the commit reports success with only
     * this warning, though a failover would lose it. */
    if (strcmp(field(notice, PG_DIAG_SOURCE_FUNCTION), "SyncRepWaitForLSN") == 0 ||
        strcmp(field(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "FATAL") == 0) {
        error_set(&link->ended, ERROR_UNAVAILABLE, "lost the database: %s",
                  field(notice, PG_DIAG_MESSAGE_PRIMARY));
    }
}

struct link *link_new(PGconn *connection, int cancel_fd, struct error *error)
{
    struct link *link = calloc(1, sizeof *link);
    if (link == NULL) {
        PQfinish(connection);
        error_memory(error);
        return NULL;
    }
    link->connection = connection;
    link->cancel_fd = cancel_fd;
    PQsetNoticeReceiver(connection, on_notice, link);
    /* This fails only on a broken connection, which the first Query reports. */
    (void)PQsetnonblocking(connection, 1);
    return link;
}

void link_free(struct link *link)
{
    if (link != NULL) {
        PQclear(link->result);
        PQfinish(link->connection);
        free(link);
    }
}

static bool report_broken(const struct link *link, struct error *error)
{
    if (link->ended.kind != ERROR_NONE)
        return error_set(error, ERROR_UNAVAILABLE, "%s", link->ended.text);
    const char *message = PQerrorMessage(link->connection);
    return error_set(error, ERROR_UNAVAILABLE, "lost the database: %.*s",
                     (int)strcspn(message, "\n"), message);
}

enum outcome link_send(struct link *link, char *sql, struct error *error)
{
    PQclear(link->result);
    link->result = NULL;
    if (sql == NULL) {
        error_memory(error);
        return OUTCOME_BROKEN;
    }
    int unsent = PQsendQuery(link->connection, sql) == 1 ? PQflush(link->connection) : -1;
    free(sql);
    if (unsent < 0) {
        report_broken(link, error);
        return OUTCOME_BROKEN;
    }
    link->sending = unsent > 0;
    return OUTCOME_PENDING;
}

bool link_pump(struct link *link, struct error *error)
{
    int unsent = link->sending ? PQflush(link->connection) : 0;
    link->sending = unsent > 0;
    bool ok = unsent >= 0;
    /* One read can leave the rest of a TLS record inside OpenSSL, where poll() does not see it. So
     * the last read is one that finds the socket empty. */
    for (int waiting = 1; ok && waiting > 0;) {
        if (ioctl(PQsocket(link->connection), FIONREAD, &waiting) != 0)
            waiting = 0;
        ok = PQconsumeInput(link->connection) == 1;
        if (PQisBusy(link->connection) == 0)
            break;
    }
    return (ok && link->ended.kind == ERROR_NONE) || report_broken(link, error);
}

static enum outcome judge(const struct link *link, struct error *error)
{
    const char *state = field(link->result, PG_DIAG_SQLSTATE);
    const char *message = field(link->result, PG_DIAG_MESSAGE_PRIMARY);
    enum outcome outcome = OUTCOME_FAILED;
    enum error_kind kind = ERROR_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        if (strncmp(state, verdicts[i].state, strlen(verdicts[i].state)) == 0) {
            outcome = verdicts[i].outcome;
            kind = verdicts[i].kind;
        }
    }
    if (state[0] == '\0') {
        report_broken(link, error);
        return OUTCOME_BROKEN;
    }
    error_set(error, kind, "%s%s", outcome == OUTCOME_BROKEN ? "lost the database: " : "", message);
    return outcome;
}

static bool has_failed(const struct link *link)
{
    return link->result != NULL && PQresultStatus(link->result) != PGRES_TUPLES_OK;
}

/* Rows arrive before the commit, so nothing counts until the server is ready for the next Query. */
enum outcome link_collect(struct link *link, struct error *error)
{
    while (PQisBusy(link->connection) == 0) {
        PGresult *result = PQgetResult(link->connection);
        if (link->ended.kind != ERROR_NONE) {
            PQclear(result);
            report_broken(link, error);
            return OUTCOME_BROKEN;
        }
        if (result == NULL)
            return has_failed(link) ? judge(link, error) : OUTCOME_DONE;
        if (has_failed(link) || PQresultStatus(result) == PGRES_COMMAND_OK) {
            PQclear(result);
            continue;
        }
        PQclear(link->result);
        link->result = result;
        on_notice(link, result);
    }
    return OUTCOME_PENDING;
}

enum outcome link_run(struct link *link, char *sql, int64_t deadline_ms, struct error *error)
{
    enum outcome outcome = link_send(link, sql, error);
    while (outcome == OUTCOME_PENDING) {
        struct pollfd fds[] = {
            {PQsocket(link->connection), link->sending ? POLLIN | POLLOUT : POLLIN, 0},
            {link->cancel_fd, POLLIN, 0},
        };
        int ready = poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ms, clock_now_ms()));
        if (ready == 0 || fds[1].revents != 0)
            error_set(&link->ended, ERROR_UNAVAILABLE, "the database did not answer in time");
        outcome = link_pump(link, error) ? link_collect(link, error) : OUTCOME_BROKEN;
    }
    return outcome;
}

const char *link_value(const struct link *link, int column, const char *otherwise)
{
    bool present = PQntuples(link->result) > 0 && column < PQnfields(link->result) &&
                   PQgetisnull(link->result, 0, column) == 0;
    return present ? PQgetvalue(link->result, 0, column) : otherwise;
}
