#include "store/connect.h"

#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"

/* Signs that trying again is useless. A failed connect has only a text: the server's carries a
 * SQLSTATE, while poolers use one SQLSTATE for everything and libpq has none. */
static const char *const refusals[] = {
    ":  28000: ",
    ":  28P01: ",
    ":  3D000: ",
    ":  42501: ",
    ":  42601: ",
    ":  42704: ",
    ":  22023: ",
    "authentication failed",
    "no such database",
    "no such user",
    "user not found",
    "SSL required",
    "unsupported startup parameter",
    "no password supplied",
    "certificate",
    "private key file",
    "does not support SSL",
    "channel binding",
    "definition of service",
    "service file",
    "could not parse network address",
    " value: \"",
    "invalid integer value",
};

bool connect_resolve(const struct host *host, struct addresses *addresses, struct error *error)
{
    if (host->address[0] != '\0' || strchr("/@", host->name[0]) != NULL) {
        addresses->count = 1;
        (void)snprintf(addresses->text[0], sizeof addresses->text[0], "%s", host->address);
        return true;
    }
    struct addrinfo *found = NULL;
    int status =
        getaddrinfo(host->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        return error_set(error, ERROR_UNAVAILABLE, "cannot resolve the name: %s",
                         gai_strerror(status));
    }
    addresses->count = 0;
    for (const struct addrinfo *at = found; at != NULL && addresses->count < CONNECT_MAX_ADDRESSES;
         at = at->ai_next) {
        addresses->count +=
            getnameinfo(at->ai_addr, at->ai_addrlen, addresses->text[addresses->count],
                        sizeof addresses->text[0], NULL, 0, NI_NUMERICHOST) == 0;
    }
    freeaddrinfo(found);
    return true;
}

/* Keeps the cause from libpq's first line, and a refusal over any other failure. */
static void note_failure(const PGconn *connection, struct error *error)
{
    if (error->kind == ERROR_REFUSED)
        return;
    const char *message = connection != NULL ? PQerrorMessage(connection) : "out of memory";
    enum error_kind kind = ERROR_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(message, refusals[i]) != NULL)
            kind = ERROR_REFUSED;
    const char *end = message + strcspn(message, "\n");
    const char *cause = strstr(message, " failed: ");
    if (cause != NULL && cause < end)
        message = cause + strlen(" failed: ");
    const char *state = strstr(message, ":  ");
    size_t state_size = strlen(":  28P01: ");
    if (state != NULL && state + state_size < end && state[state_size - 2] == ':')
        message = state + state_size;
    error_set(error, kind, "%.*s", (int)(end - message), message);
}

static void ignore_notice(void *user, const PGresult *notice)
{
    (void)user;
    (void)notice;
}

struct race {
    PGconn *connections[CONNECT_MAX_ADDRESSES];
    struct pollfd fds[1 + CONNECT_MAX_ADDRESSES]; /* the cancel descriptor comes first */
    size_t started;
    size_t failed;
    int64_t next_ms;
};

static void race_follow(struct race *race, size_t index, PostgresPollingStatusType status,
                        struct error *error)
{
    PGconn *connection = race->connections[index];
    race->fds[1 + index] = (struct pollfd){PQsocket(connection),
                                           status == PGRES_POLLING_READING ? POLLIN : POLLOUT, 0};
    if (status == PGRES_POLLING_FAILED || PQstatus(connection) == CONNECTION_BAD) {
        note_failure(connection, error);
        race->fds[1 + index].fd = -1;
        race->failed++;
        race->next_ms = TIME_LONG_AGO;
    }
}

static PGconn *race_advance(struct race *race, struct error *error)
{
    for (size_t i = 0; i < race->started; i++) {
        if (race->fds[1 + i].revents == 0)
            continue;
        PGconn *connection = race->connections[i];
        PostgresPollingStatusType status = PQconnectPoll(connection);
        if (status == PGRES_POLLING_OK) {
            race->connections[i] = NULL;
            return connection;
        }
        race_follow(race, i, status, error);
    }
    return NULL;
}

struct link *connect_race(const struct target *target, const struct host *host,
                          const struct addresses *addresses, int stagger_ms, int cancel_fd,
                          struct error *error)
{
    struct race race = {.fds = {{cancel_fd, POLLIN, 0}}, .next_ms = TIME_LONG_AGO};
    PGconn *winner = NULL;
    error_set(error, ERROR_UNAVAILABLE, "no answer");
    while (winner == NULL && race.failed < addresses->count && race.fds[0].revents == 0) {
        bool more = race.started < addresses->count;
        int64_t now_ms = clock_now_ms();
        if (more && now_ms >= race.next_ms) {
            PGconn *connection = target_start(target, host, addresses->text[race.started]);
            PQsetNoticeReceiver(connection, ignore_notice, NULL);
            PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
            race.connections[race.started] = connection;
            race.next_ms = now_ms + stagger_ms;
            race_follow(&race, race.started++, PGRES_POLLING_WRITING, error);
        } else if (poll(race.fds, 1 + race.started,
                        more ? clock_timeout_ms(race.next_ms, now_ms) : -1) > 0) {
            winner = race_advance(&race, error);
        }
    }
    for (size_t i = 0; i < race.started; i++)
        PQfinish(race.connections[i]);
    if (winner == NULL)
        return NULL;
    PQsetErrorVerbosity(winner, PQERRORS_TERSE);
    return link_new(winner, cancel_fd, error);
}
