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
#include "store/dialer.h"
#include "store/link.h"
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
    struct dialer *dialer;
    unsigned short random[3];
    bool was_connected;

    /* While there is no link. */
    int64_t pause_ms; /* before the next attempt; 0 once a call has succeeded */
    int64_t retry_at_ms;
    int64_t hurry_at_ms; /* the next attempt, even if others hang */
    int64_t hurry_until_ms;

    struct link *link;
    int socket; /* as registered with epoll */
    bool watching_output;
    bool calling;
    int64_t deadline_ms;
    PGnotify *notice; /* the last one handed out */
};

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return time_max(low, time_min(value, high));
}

/* Between half of `ms` and all of it, so that nodes that failed together do not return together. */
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
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .retry_at_ms = TIME_LONG_AGO,
        .hurry_until_ms = TIME_LONG_AGO,
    };
    if (store->epoll_fd < 0 || getentropy(store->random, sizeof store->random) != 0) {
        error_set(error, ERROR_SYSTEM, "cannot prepare to connect: %s", strerror(errno));
    } else {
        store->dialer =
            dialer_new(config, clamp(lease_ms, CONNECT_TIMEOUT_MIN_MS, CONNECT_TIMEOUT_MAX_MS),
                       (int)time_min(lease_ms / 20, STAGGER_MAX_MS), error);
    }
    if (store->dialer == NULL ||
        !watch(store, EPOLL_CTL_ADD, dialer_fd(store->dialer), EPOLLIN, error)) {
        store_free(store);
        return NULL;
    }
    return store;
}

static void drop_link(struct store *store)
{
    if (store->link == NULL)
        return;
    (void)watch(store, EPOLL_CTL_DEL, store->socket, 0, NULL);
    close(store->socket);
    link_free(store->link);
    store->link = NULL;
    store->calling = false;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    drop_link(store);
    PQfreemem(store->notice);
    dialer_free(store->dialer);
    if (store->epoll_fd >= 0)
        close(store->epoll_fd);
    free(store);
}

int store_fd(const struct store *store)
{
    return store->epoll_fd;
}

bool store_is_idle(const struct store *store)
{
    return store->link != NULL && !store->calling;
}

void store_hurry(struct store *store, int64_t until_ms)
{
    store->hurry_until_ms = until_ms;
}

static int64_t next_attempt_ms(const struct store *store)
{
    int64_t at_ms = dialer_is_busy(store->dialer) ? TIME_NEVER : store->retry_at_ms;
    return store->hurry_at_ms < store->hurry_until_ms ? time_min(at_ms, store->hurry_at_ms) : at_ms;
}

int64_t store_wake_at_ms(const struct store *store)
{
    if (store->link == NULL)
        return time_min(next_attempt_ms(store), dialer_wake_at_ms(store->dialer));
    return store->calling ? store->deadline_ms : TIME_NEVER;
}

/* The pause grows until a call succeeds, so a server that lets us in and then drops us is not
 * hammered either. */
static bool disconnect(struct store *store, int64_t now_ms, struct store_event *event)
{
    drop_link(store);
    store->retry_at_ms = now_ms + jitter(store, store->pause_ms);
    store->pause_ms =
        clamp(2 * store->pause_ms, FIRST_PAUSE_MS, time_min(store->lease_ms / 2, LONGEST_PAUSE_MS));
    event->kind = STORE_DISCONNECTED;
    return true;
}

static bool next_while_connecting(struct store *store, int64_t now_ms, struct store_event *event)
{
    if (now_ms >= next_attempt_ms(store)) {
        dialer_begin(store->dialer, store->was_connected ? DIAL_NODE_AGAIN : DIAL_NODE);
        store->hurry_at_ms = now_ms + jitter(store, store->lease_ms / 20);
    }
    if (!dialer_poll(store->dialer, now_ms, &store->link, &event->error))
        return false;
    if (store->link == NULL)
        return disconnect(store, now_ms, event);
    /* libpq closes its descriptor when the connection breaks. epoll would go on reporting it for
     * as long as a forked child has a copy, with no way left to remove it. */
    store->socket = fcntl(PQsocket(store->link->connection), F_DUPFD_CLOEXEC, 0);
    store->watching_output = false;
    if (!watch(store, EPOLL_CTL_ADD, store->socket, EPOLLIN, &event->error))
        return disconnect(store, now_ms, event);
    store->was_connected = true;
    event->kind = STORE_CONNECTED;
    event->listening = store->link->listening;
    return true;
}

static bool watch_output(struct store *store, struct error *error)
{
    if (store->link->sending == store->watching_output)
        return true;
    store->watching_output = store->link->sending;
    return watch(store, EPOLL_CTL_MOD, store->socket,
                 store->watching_output ? EPOLLIN | EPOLLOUT : EPOLLIN, error);
}

static bool end_call(struct store *store, enum outcome outcome, int64_t now_ms,
                     struct store_event *event)
{
    store->calling = false;
    event->kind = STORE_ERROR;
    switch (outcome) {
    case OUTCOME_DONE:
        store->pause_ms = 0;
        event->kind = STORE_REPLY;
        event->text = link_value(store->link, 0, "null");
        return true;
    case OUTCOME_BUSY:
        event->kind = STORE_BUSY;
        return true;
    case OUTCOME_DENIED:
        schema_advise_grant(store->link, dialer_target(store->dialer)->schema, &event->error);
        return true;
    case OUTCOME_MISSING:
        error_prefix(&event->error, "the schema is gone");
        return disconnect(store, now_ms, event);
    case OUTCOME_BROKEN:
        return disconnect(store, now_ms, event);
    default:
        return true;
    }
}

static bool next_while_connected(struct store *store, int64_t now_ms, struct store_event *event)
{
    if (!link_pump(store->link, &event->error) || !watch_output(store, &event->error))
        return disconnect(store, now_ms, event);
    if (store->calling) {
        enum outcome outcome = link_collect(store->link, &event->error);
        if (outcome != OUTCOME_PENDING)
            return end_call(store, outcome, now_ms, event);
        if (now_ms >= store->deadline_ms) {
            error_set(&event->error, ERROR_UNAVAILABLE, "the database did not answer in time");
            return disconnect(store, now_ms, event);
        }
    }
    store->notice = PQnotifies(store->link->connection);
    if (store->notice == NULL)
        return false;
    event->kind = STORE_NOTICE;
    event->text = store->notice->extra;
    return true;
}

bool store_next_event(struct store *store, int64_t now_ms, struct store_event *event)
{
    PQfreemem(store->notice);
    store->notice = NULL;
    *event = (struct store_event){.text = ""};
    return store->link != NULL ? next_while_connected(store, now_ms, event)
                               : next_while_connecting(store, now_ms, event);
}

void store_send(struct store *store, const char *function, const char *request, int64_t deadline_ms)
{
    CHECK(store_is_idle(store));
    char *sql = sql_call(dialer_target(store->dialer)->schema, function, request,
                         deadline_ms - clock_now_ms());
    struct error error;
    store->calling = true;
    store->deadline_ms = deadline_ms;
    if (link_send(store->link, sql, &error) == OUTCOME_BROKEN || !watch_output(store, &error)) {
        store->link->ended = error;
        store->deadline_ms = TIME_LONG_AGO;
    }
}
