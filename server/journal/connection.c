#include "journal/connection.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "store/store.h"

#define CALL_TIMEOUT_MIN_MS 5000 /* a batch takes longer than a beat, however short the lease */
#define QUIET_START_MS                                                                             \
    1000 /* in which the node's other connection may be installing the schema                      \
          */
#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 2000

struct journal_connection {
    struct store_config config;
    int64_t lease_ms;
    struct store *store; /* NULL until the first call */
    uv_timer_t timer;
    uv_poll_t readable;
    int closing_handles;
    TAILQ_HEAD(, journal_call) queue; /* by due time */
    struct journal_call *current;     /* under way, unless it was cancelled */
    bool down;                        /* the log has been told of an outage */
    int64_t quiet_until_ms;
    struct error failure; /* the last of any call, or of an attempt to connect */
};

static void on_timer(uv_timer_t *timer);

static void set_timer(struct journal_connection *connection, int64_t at_ms)
{
    int timeout_ms = clock_timeout_ms(at_ms, clock_now_ms());
    CHECK(uv_timer_start(&connection->timer, on_timer, (uint64_t)timeout_ms, 0) == 0);
}

static void dequeue(struct journal_call *call)
{
    if (call->queued)
        TAILQ_REMOVE(&call->connection->queue, call, link);
    call->queued = false;
}

static void enqueue(struct journal_call *call, int64_t due_ms)
{
    dequeue(call);
    struct journal_call *later = TAILQ_FIRST(&call->connection->queue);
    while (later && later->due_ms <= due_ms)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, call, link);
    else
        TAILQ_INSERT_TAIL(&call->connection->queue, call, link);
    call->queued = true;
    call->due_ms = due_ms;
}

static void retry(struct journal_call *call, int64_t now_ms)
{
    call->pause_ms = time_min(2 * call->pause_ms + FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    enqueue(call, now_ms + call->pause_ms);
}

static void deliver(struct journal_call *call, const char *text)
{
    size_t size = strcspn(text, "\n");
    cJSON *reply = check_alloc(cJSON_ParseWithLength(text, size));
    call->pause_ms = 0;
    call->done(call->user, reply, text + size + (text[size] != '\0'));
    cJSON_Delete(reply);
}

/* The server may be a new one, which every writer has to hear of soon. */
static void on_connected(struct journal_connection *connection, int64_t now_ms)
{
    if (connection->down)
        log_info("the journal's connection is back");
    connection->down = false;
    struct journal_call *call = NULL;
    TAILQ_FOREACH (call, &connection->queue, link)
        call->due_ms = now_ms;
}

static void on_event(struct journal_connection *connection, const struct store_event *event,
                     int64_t now_ms)
{
    if (event->kind == STORE_CONNECTED)
        on_connected(connection, now_ms);
    if (event->kind == STORE_CONNECTED || event->kind == STORE_NOTIFICATION)
        return;
    struct journal_call *call = connection->current;
    connection->current = NULL;
    if (event->kind == STORE_REPLY) {
        if (call)
            deliver(call, event->text);
        return;
    }
    if (event->kind == STORE_DISCONNECTED && !call && now_ms < connection->quiet_until_ms) {
        connection->failure = event->error;
        return;
    }
    bool is_news = strcmp(event->error.text, connection->failure.text) != 0;
    connection->failure = event->error;
    if (event->kind == STORE_DISCONNECTED && (!connection->down || is_news))
        log_warn("the journal has no connection", LOG_TEXT("reason", event->error.text));
    else if (event->kind != STORE_DISCONNECTED && call && is_news)
        log_warn("a call on the journal failed, and will be repeated",
                 LOG_TEXT("group", call->group), LOG_TEXT("reason", event->error.text));
    connection->down = event->kind == STORE_DISCONNECTED;
    if (call)
        retry(call, now_ms);
}

static void send_call(struct journal_call *call, int64_t now_ms)
{
    struct journal_connection *connection = call->connection;
    struct journal_query query = {.request = json_object()};
    json_add_text(query.request, "path", connection->config.path ? connection->config.path : "");
    json_add_text(query.request, "group", call->group);
    json_add_integer(query.request, "lease_ms", connection->lease_ms);
    dequeue(call);
    if (!call->prepare(call->user, &query)) {
        cJSON_Delete(query.request);
        return;
    }
    char *request = json_print(query.request, "");
    connection->current = call;
    store_send_texts(connection->store, query.function, request, query.texts,
                     now_ms + time_max(connection->lease_ms, CALL_TIMEOUT_MIN_MS), false);
    free(request);
}

static void process(struct journal_connection *connection)
{
    struct store_event event;
    while (store_next_event(connection->store, clock_now_ms(), &event))
        on_event(connection, &event, clock_now_ms());

    int64_t now_ms = clock_now_ms();
    struct journal_call *next = TAILQ_FIRST(&connection->queue);
    if (next && next->due_ms <= now_ms && store_is_idle(connection->store))
        send_call(next, now_ms);
    next = store_is_idle(connection->store) ? TAILQ_FIRST(&connection->queue) : NULL;
    set_timer(connection,
              time_min(store_wake_at_ms(connection->store), next ? next->due_ms : TIME_NEVER));
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)events;
    CHECK(status == 0);
    process(handle->data);
}

/* This fails only for lack of memory or of descriptors. */
static bool open_store(struct journal_connection *connection)
{
    connection->store = store_new(&connection->config, connection->lease_ms, &connection->failure);
    if (!connection->store) {
        log_warn("the journal has no connection", LOG_TEXT("reason", connection->failure.text));
        set_timer(connection, clock_now_ms() + LONGEST_PAUSE_MS);
        return false;
    }
    connection->quiet_until_ms = clock_now_ms() + QUIET_START_MS;
    uv_poll_t *readable = &connection->readable;
    CHECK(uv_poll_init(connection->timer.loop, readable, store_fd(connection->store)) == 0);
    CHECK(uv_poll_start(readable, UV_READABLE, on_readable) == 0);
    return true;
}

static void on_timer(uv_timer_t *timer)
{
    struct journal_connection *connection = timer->data;
    if (connection->store || open_store(connection))
        process(connection);
}

struct journal_connection *journal_connection_new(uv_loop_t *loop, struct store_config config,
                                                  int64_t lease_ms)
{
    struct journal_connection *connection = check_alloc(malloc(sizeof *connection));
    *connection = (struct journal_connection){
        .config = config,
        .lease_ms = lease_ms,
        .timer.data = connection,
        .readable.data = connection,
    };
    connection->config.never_installs = true;
    TAILQ_INIT(&connection->queue);
    CHECK(uv_timer_init(loop, &connection->timer) == 0);
    return connection;
}

static void on_closed(uv_handle_t *handle)
{
    struct journal_connection *connection = handle->data;
    if (--connection->closing_handles == 0)
        free(connection);
}

void journal_connection_free(struct journal_connection *connection)
{
    if (!connection)
        return;
    CHECK(TAILQ_EMPTY(&connection->queue) && !connection->current);
    connection->closing_handles = connection->store ? 2 : 1;
    uv_close((uv_handle_t *)&connection->timer, on_closed);
    if (connection->store)
        uv_close((uv_handle_t *)&connection->readable, on_closed);
    store_free(connection->store);
}

uv_loop_t *journal_connection_loop(const struct journal_connection *connection)
{
    return connection->timer.loop;
}

int64_t journal_connection_lease_ms(const struct journal_connection *connection)
{
    return connection->lease_ms;
}

void journal_call_schedule(struct journal_call *call, int64_t due_ms)
{
    struct journal_connection *connection = call->connection;
    if (call == connection->current ||
        (call->queued && (call->due_ms <= due_ms || call->pause_ms > 0)))
        return;
    enqueue(call, due_ms);
    if (call == TAILQ_FIRST(&connection->queue) &&
        (!connection->store || store_is_idle(connection->store)))
        set_timer(connection, due_ms);
}

void journal_call_cancel(struct journal_call *call)
{
    dequeue(call);
    if (call->connection->current == call)
        call->connection->current = NULL;
}

const char *journal_call_obstacle(const struct journal_call *call)
{
    return call->pause_ms > 0 || call->connection->down ? call->connection->failure.text
                                                        : "the database has not answered";
}
