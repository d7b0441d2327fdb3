#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/connector.h"
#include "store/heir.h"
#include "store/migration.h"
#include "store/pg_connection.h"
#include "store/schema.h"
#include "store/sql.h"

#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 2000
#define STAGGER_MAX_MS 250
#define CONNECT_TIMEOUT_MIN_MS 3000
#define CONNECT_TIMEOUT_MAX_MS 10000

struct store {
    int64_t lease_ms;
    int epoll_fd;
    struct connector *connector;
    const struct heir *heir; /* or NULL */
    unsigned short random[3];
    bool was_connected;
    bool never_installs;
    char encoding[ENCODING_NAME_SIZE];

    /* These apply while there is no connection. */
    int64_t pause_ms; /* before the next attempt; 0 once a call has succeeded */
    int64_t retry_at_ms;
    int64_t fast_retry_at_ms; /* see store_retry_fast() */
    int64_t fast_retry_from_ms;
    int64_t fast_retry_until_ms;

    struct pg_connection *connection;
    int socket; /* our copy of libpq's descriptor, which epoll watches */
    bool watching_writable;
    bool calling;
    bool vital;
    int64_t deadline_ms;
    struct error unsent;  /* why the call was rejected before it was sent, if it was */
    bool asking_blockers; /* the call was BUSY, and we are asking who held it up */
    bool named_blockers;  /* the last answer did, and `busy` has them */
    int64_t ask_again_ms;
    struct error busy;      /* why the last call that we asked about was BUSY */
    PGnotify *notification; /* the last one handed out */
};

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return time_max(low, time_min(value, high));
}

/* Picks between half of `ms` and all of it, so that nodes that failed together retry apart. */
static int64_t jitter(struct store *store, int64_t ms)
{
    return ms - nrand48(store->random) % (ms / 2 + 1);
}

static bool watch(const struct store *store, int operation, int fd, uint32_t events,
                  struct error *error)
{
    return epoll_ctl(store->epoll_fd, operation, fd, &(struct epoll_event){.events = events}) ==
               0 ||
           error_set(error, ERROR_UNAVAILABLE, "cannot watch the database: %s", strerror(errno));
}

struct store *store_new(const struct store_config *config, int64_t lease_ms, struct error *error)
{
    struct store *store = malloc(sizeof *store);
    if (store == NULL) {
        error_memory(error);
        return NULL;
    }
    *store = (struct store){
        .lease_ms = lease_ms,
        .never_installs = config->never_installs,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .retry_at_ms = TIME_LONG_AGO,
        .fast_retry_until_ms = TIME_LONG_AGO,
    };
    if (store->epoll_fd < 0 || getentropy(store->random, sizeof store->random) != 0) {
        error_set(error, ERROR_SYSTEM, "cannot prepare to connect: %s", strerror(errno));
    } else {
        store->connector =
            connector_new(config, clamp(lease_ms, CONNECT_TIMEOUT_MIN_MS, CONNECT_TIMEOUT_MAX_MS),
                          (int)time_min(lease_ms / 20, STAGGER_MAX_MS), error);
    }
    if (store->connector == NULL ||
        !watch(store, EPOLL_CTL_ADD, connector_fd(store->connector), EPOLLIN, error)) {
        store_free(store);
        return NULL;
    }
    return store;
}

static void offer_if_idle(const struct store *store)
{
    if (store->heir != NULL && store_is_idle(store))
        heir_offer(store->heir, store->connection);
}

static void withdraw_offer(const struct store *store)
{
    if (store->heir != NULL)
        heir_withdraw(store->heir);
}

static void close_connection(struct store *store)
{
    if (store->connection == NULL)
        return;
    (void)watch(store, EPOLL_CTL_DEL, store->socket, 0, NULL);
    close(store->socket);
    withdraw_offer(store);
    pg_connection_close(store->connection);
    store->connection = NULL;
    store->calling = store->asking_blockers = false;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    close_connection(store);
    PQfreemem(store->notification);
    connector_free(store->connector);
    if (store->epoll_fd >= 0)
        close(store->epoll_fd);
    free(store);
}

void store_set_heir(struct store *store, const struct heir *heir)
{
    withdraw_offer(store);
    store->heir = heir;
}

int store_fd(const struct store *store)
{
    return store->epoll_fd;
}

bool store_is_idle(const struct store *store)
{
    return store->connection != NULL && !store->calling;
}

const char *store_encoding(const struct store *store)
{
    return store->encoding;
}

void store_retry_fast(struct store *store, int64_t from_ms, int64_t until_ms)
{
    store->fast_retry_from_ms = from_ms;
    store->fast_retry_until_ms = until_ms;
}

static int64_t next_attempt_ms(const struct store *store)
{
    int64_t at_ms = connector_is_busy(store->connector) ? TIME_NEVER : store->retry_at_ms;
    int64_t fast_ms = time_max(store->fast_retry_at_ms, store->fast_retry_from_ms);
    return fast_ms < store->fast_retry_until_ms ? time_min(at_ms, fast_ms) : at_ms;
}

int64_t store_wake_at_ms(const struct store *store)
{
    if (store->connection == NULL)
        return time_min(next_attempt_ms(store), connector_wake_at_ms(store->connector));
    return store->calling ? store->deadline_ms : TIME_NEVER;
}

/* The pause grows until a call succeeds, so a server that lets us in and then drops us is not
 * hammered either. */
static bool disconnect(struct store *store, int64_t now_ms, struct store_event *event)
{
    close_connection(store);
    store->retry_at_ms = now_ms + jitter(store, store->pause_ms);
    store->pause_ms =
        clamp(2 * store->pause_ms, FIRST_PAUSE_MS, time_min(store->lease_ms / 2, LONGEST_PAUSE_MS));
    event->kind = STORE_DISCONNECTED;
    return true;
}

static bool prepare_first(struct pg_connection *connection, const struct target *target,
                          _Atomic int64_t *deadline_ms, struct error *error)
{
    return schema_prepare(connection, target, false, deadline_ms, error);
}

/* This store has used the schema before, so a schema that is missing has been lost. */
static bool prepare_again(struct pg_connection *connection, const struct target *target,
                          _Atomic int64_t *deadline_ms, struct error *error)
{
    return schema_prepare(connection, target, true, deadline_ms, error);
}

static bool prepare_without_installing(struct pg_connection *connection,
                                       const struct target *target, _Atomic int64_t *deadline_ms,
                                       struct error *error)
{
    struct schema_state state;
    (void)deadline_ms;
    if (!schema_inspect(connection, target, TIME_NEVER, &state, error))
        return false;
    return state.version >= migration_latest()
               ? schema_listen(connection, target, &state, TIME_NEVER, error)
               : error_set(error, ERROR_UNAVAILABLE, "the schema is not installed or upgraded yet");
}

static bool next_while_connecting(struct store *store, int64_t now_ms, struct store_event *event)
{
    if (now_ms >= next_attempt_ms(store)) {
        connector_begin(store->connector, store->never_installs  ? prepare_without_installing
                                          : store->was_connected ? prepare_again
                                                                 : prepare_first);
        store->fast_retry_at_ms = now_ms + jitter(store, store->lease_ms / 20);
    }
    if (!connector_poll(store->connector, now_ms, &store->connection, &event->error))
        return false;
    if (store->connection == NULL)
        return disconnect(store, now_ms, event);
    /* libpq closes its descriptor when the connection breaks. epoll would go on reporting it for
     * as long as a forked child has a copy, with no way left to remove it. */
    store->socket = fcntl(PQsocket(store->connection->pq), F_DUPFD_CLOEXEC, 0);
    store->watching_writable = false;
    if (!watch(store, EPOLL_CTL_ADD, store->socket, EPOLLIN, &event->error))
        return disconnect(store, now_ms, event);
    offer_if_idle(store);
    store->was_connected = true;
    memcpy(store->encoding, store->connection->encoding, sizeof store->encoding);
    event->kind = STORE_CONNECTED;
    event->text = store->connection->warning.text;
    event->listening = store->connection->listening;
    return true;
}

static bool watch_writable(struct store *store, struct error *error)
{
    if (store->connection->sending == store->watching_writable)
        return true;
    store->watching_writable = store->connection->sending;
    return watch(store, EPOLL_CTL_MOD, store->socket,
                 store->watching_writable ? EPOLLIN | EPOLLOUT : EPOLLIN, error);
}

static void send_query(struct store *store, char *sql, int64_t deadline_ms)
{
    withdraw_offer(store);
    struct error error;
    enum sql_status status = pg_connection_send(store->connection, sql, &error);
    store->calling = true;
    store->deadline_ms = TIME_LONG_AGO; /* so that a failure becomes an event at once */
    store->unsent.kind = ERROR_NONE;
    if (status == SQL_FAILED)
        store->unsent = error;
    else if (status == SQL_BROKEN || !watch_writable(store, &error))
        store->connection->failure = error;
    else
        store->deadline_ms = deadline_ms;
}

/* Before it reports a call as BUSY, the store asks who held it up. It asks once per lease, as
 * reading pg_locks briefly stops all locking on the server. Returns whether there is an event. */
static bool end_busy_call(struct store *store, int64_t now_ms, struct store_event *event)
{
    if (now_ms < store->ask_again_ms) {
        event->kind = STORE_BUSY;
        if (store->named_blockers)
            event->error = store->busy;
        return true;
    }
    store->asking_blockers = true;
    store->ask_again_ms = now_ms + store->lease_ms;
    store->busy = event->error;
    const char *schema = connector_target(store->connector)->schema;
    send_query(store, migration_blockers_query(schema, store->lease_ms / 10),
               now_ms + store->lease_ms / 5);
    return false;
}

static bool end_blockers_query(struct store *store, enum sql_status status,
                               struct store_event *event)
{
    store->asking_blockers = false;
    event->kind = STORE_BUSY;
    event->text = status == SQL_DONE ? pg_connection_value(store->connection, 0, "") : "";
    store->named_blockers = event->text[0] != '\0';
    if (store->named_blockers)
        error_set(&store->busy, ERROR_UNAVAILABLE, SCHEMA_LOCKED "%s", event->text);
    event->error = store->busy;
    return true;
}

static bool end_call(struct store *store, enum sql_status status, int64_t now_ms,
                     struct store_event *event)
{
    store->calling = false;
    if (store->asking_blockers && status != SQL_BROKEN)
        return end_blockers_query(store, status, event);
    event->kind = STORE_ERROR;
    switch (status) {
    case SQL_DONE:
        store->pause_ms = 0;
        event->kind = STORE_REPLY;
        event->text = pg_connection_value(store->connection, 0, "null");
        return true;
    case SQL_BUSY:
        return end_busy_call(store, now_ms, event);
    case SQL_DENIED:
        schema_advise_grant(store->connection, connector_target(store->connector)->schema,
                            &event->error);
        return true;
    case SQL_FAILED:
        event->kind = STORE_REJECTED;
        return true;
    case SQL_MISSING:
        if (!store->vital)
            return true;
        error_prefix(&event->error, "the schema is gone");
        return disconnect(store, now_ms, event);
    case SQL_BROKEN:
        return disconnect(store, now_ms, event);
    default:
        return true;
    }
}

static bool next_while_connected(struct store *store, int64_t now_ms, struct store_event *event)
{
    if (!pg_connection_transfer(store->connection, &event->error) ||
        !watch_writable(store, &event->error))
        return disconnect(store, now_ms, event);
    if (store->calling && store->unsent.kind != ERROR_NONE) {
        event->error = store->unsent;
        return end_call(store, SQL_FAILED, now_ms, event);
    }
    if (store->calling) {
        enum sql_status status = pg_connection_status(store->connection, &event->error);
        if (status != SQL_PENDING) {
            bool has_event = end_call(store, status, now_ms, event);
            offer_if_idle(store);
            return has_event;
        }
        if (now_ms >= store->deadline_ms) {
            error_set(&event->error, ERROR_UNAVAILABLE, "the database did not answer in time");
            return disconnect(store, now_ms, event);
        }
    }
    store->notification = PQnotifies(store->connection->pq);
    if (store->notification == NULL)
        return false;
    event->kind = STORE_NOTIFICATION;
    event->text = store->notification->extra;
    return true;
}

bool store_next_event(struct store *store, int64_t now_ms, struct store_event *event)
{
    PQfreemem(store->notification);
    store->notification = NULL;
    *event = (struct store_event){.text = ""};
    return store->connection != NULL ? next_while_connected(store, now_ms, event)
                                     : next_while_connecting(store, now_ms, event);
}

void store_send(struct store *store, const char *function, const char *request, int64_t deadline_ms,
                bool vital)
{
    store_send_texts(store, function, request, NULL, deadline_ms, vital);
}

void store_send_texts(struct store *store, const char *function, const char *request,
                      const char *const *texts, int64_t deadline_ms, bool vital)
{
    CHECK(store_is_idle(store));
    int64_t timeout_ms = deadline_ms - clock_now_ms();
    char *sql = sql_call(connector_target(store->connector)->schema, function, request, texts,
                         vital ? timeout_ms : timeout_ms * 2 / 3);
    store->vital = vital;
    send_query(store, sql, deadline_ms);
}
