#include "http/hold.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/check.h"
#include "http/connection.h"
#include "http/reply.h"
#include "http/server.h"
#include "runtime/runtime.h"

/* It outlives its request, until libuv has closed both handles. */
struct hold {
    struct request *request;
    const struct hold_ops *ops;
    uv_poll_t poll; /* libmicrohttpd does not watch a paused connection */
    uv_timer_t timer;
    int events;
    int open_handles;
    bool hung_up;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct hold *hold, int events)
{
    if (events != hold->events)
        CHECK(uv_poll_start(&hold->poll, events, on_poll) == 0);
    hold->events = events;
}

void hold_note_input(struct request *request)
{
    /* libmicrohttpd's epoll mode takes a short read to mean that nothing is left, and so misses a
     * close that came with the last data. This raises a new event, and discards nothing. */
    if (request->hold && request->hold->hung_up)
        (void)shutdown(request->connection->wire.fd, SHUT_RD);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct hold *hold = poll->data;
    struct request *request = hold->request;
    if (status == 0 && events == UV_WRITABLE) {
        hold_schedule(request);
    } else if (hold->ops->on_data) {
        /* What the producer sent before it left still counts. */
        hold->hung_up = true;
        watch(hold, 0);
        hold_note_input(request);
    } else {
        hold_abort(request);
    }
}

void hold_watch_wire(struct request *request)
{
    watch(request->hold, UV_DISCONNECT | (request->connection->wire.blocked ? UV_WRITABLE : 0));
}

void *hold_take(struct request *request, const struct hold_ops *ops, size_t state_size)
{
    struct http *http = request->http;
    struct connection *connection = request->connection;
    CHECK(!request->hold);
    if (ops->is_stream && http->stream_count >= http->stream_limit) {
        http->refusal_count++;
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "this node is at its limit of %zu open streams", http->stream_limit);
        return NULL;
    }
    http->stream_count += ops->is_stream;
    if (ops->is_stream && !connection->tuned) {
        wire_tune_for_stream(&connection->wire);
        connection->tuned = true;
    }

    struct hold *hold = check_alloc(calloc(1, sizeof *hold));
    *hold = (struct hold){.request = request, .ops = ops, .open_handles = 2};
    uv_loop_t *loop = runtime_loop(http->app->runtime);
    CHECK(uv_poll_init_socket(loop, &hold->poll, connection->wire.fd) == 0);
    CHECK(uv_timer_init(loop, &hold->timer) == 0);
    hold->poll.data = hold;
    hold->timer.data = hold;
    request->hold = hold;
    request->state = check_alloc(calloc(1, state_size));
    hold_watch_wire(request);
    return request->state;
}

static void on_closed(uv_handle_t *handle)
{
    struct hold *hold = handle->data;
    if (--hold->open_handles == 0)
        free(hold);
}

static void unschedule(struct request *request)
{
    if (request->due)
        TAILQ_REMOVE(&request->http->due, request, due_link);
    request->due = false;
}

void hold_release(struct request *request)
{
    struct hold *hold = request->hold;
    if (!hold)
        return;
    request->hold = NULL;
    unschedule(request);
    hold->ops->release(request);
    free(request->state);
    request->state = NULL;
    request->http->stream_count -= hold->ops->is_stream;
    uv_close((uv_handle_t *)&hold->poll, on_closed);
    uv_close((uv_handle_t *)&hold->timer, on_closed);
}

const struct hold_ops *hold_ops(const struct request *request)
{
    return request->hold ? request->hold->ops : NULL;
}

void hold_pause(struct request *request)
{
    if (!request->paused)
        MHD_suspend_connection(request->connection->mhd);
    request->paused = true;
}

void hold_resume(struct request *request)
{
    if (!request->paused)
        return;
    request->paused = false;
    MHD_resume_connection(request->connection->mhd);
    connection_allow(request->connection, LIMIT_IDLE_MS);
    /* Before 1.0, resuming does not make the daemon's descriptor readable. */
    request->http->daemon_is_due = true;
    http_wake(request->http);
}

void hold_schedule(void *request)
{
    struct request *held = request;
    if (held->due || !held->hold)
        return;
    held->due = true;
    TAILQ_INSERT_TAIL(&held->http->due, held, due_link);
    http_wake(held->http);
}

bool hold_run_next(struct http *http)
{
    struct request *request = TAILQ_FIRST(&http->due);
    if (!request)
        return false;
    unschedule(request);
    request->hold->ops->run(request);
    return true;
}

static void on_timer(uv_timer_t *timer)
{
    const struct hold *hold = timer->data;
    hold->ops->on_timer(hold->request);
}

void hold_set_timer(struct request *request, int64_t after_ms)
{
    uv_timer_start(&request->hold->timer, on_timer, (uint64_t)after_ms, 0);
}

void hold_abort(struct request *request)
{
    const struct wire *wire = &request->connection->wire;
    request->phase = REQUEST_ABORTED;
    hold_release(request);
    /* A chunked body shows that it is broken by lacking its last chunk. */
    if (request->is_http_1_0)
        wire_reset_on_close(wire);
    if (request->paused)
        hold_resume(request);
    else
        (void)shutdown(wire->fd, SHUT_RD);
}
