#include "http/async_request.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/check.h"
#include "runtime/runtime.h"

/* It outlives its request, until libuv has closed both handles. */
struct async_request {
    struct request *request;
    const struct async_ops *ops;
    uv_poll_t poll; /* libmicrohttpd does not watch a paused connection */
    uv_timer_t timer;
    int events;
    int open_handles;
    bool is_stream;
    bool hung_up;
    bool run_is_due;
    bool timer_is_due;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct async_request *async, int events)
{
    if (events != async->events)
        CHECK(uv_poll_start(&async->poll, events, on_poll) == 0);
    async->events = events;
}

void async_note_input(struct request *request)
{
    /* libmicrohttpd's epoll mode takes a short read to mean that nothing is left, and so misses a
     * close that came with the last data. This raises a new event, and discards nothing. */
    if (request->async && request->async->hung_up)
        (void)shutdown(request->connection->writer.fd, SHUT_RD);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct async_request *async = poll->data;
    struct request *request = async->request;
    if (status == 0 && events == UV_WRITABLE) {
        async_schedule(request);
    } else if (async->ops->on_data) {
        /* What the producer sent before it left still counts. */
        async->hung_up = true;
        watch(async, 0);
        async_note_input(request);
    } else {
        async_abort(request);
    }
}

void async_watch_socket(struct request *request)
{
    watch(request->async, UV_DISCONNECT | (request->connection->writer.blocked ? UV_WRITABLE : 0));
}

void *async_begin(struct request *request, const struct async_ops *ops, size_t state_size)
{
    CHECK(!request->async);
    struct async_request *async = check_alloc(calloc(1, sizeof *async));
    *async = (struct async_request){.request = request, .ops = ops, .open_handles = 2};
    uv_loop_t *loop = runtime_loop(request->http->app->runtime);
    CHECK(uv_poll_init_socket(loop, &async->poll, request->connection->writer.fd) == 0);
    CHECK(uv_timer_init(loop, &async->timer) == 0);
    async->poll.data = async;
    async->timer.data = async;
    request->async = async;
    request->state = check_alloc(calloc(1, state_size));
    async_watch_socket(request);
    return request->state;
}

void *async_begin_stream(struct request *request, const struct async_ops *ops, size_t state_size,
                         struct error *error)
{
    struct http *http = request->http;
    if (http->stream_count >= http->stream_limit) {
        http->refusal_count++;
        error_set(error, ERROR_UNAVAILABLE, "this node is at its limit of %zu open streams",
                  http->stream_limit);
        return NULL;
    }
    http->stream_count++;
    socket_writer_tune_for_stream(&request->connection->writer);
    void *state = async_begin(request, ops, state_size);
    request->async->is_stream = true;
    return state;
}

static void on_closed(uv_handle_t *handle)
{
    struct async_request *async = handle->data;
    if (--async->open_handles == 0)
        free(async);
}

static void unschedule(struct request *request)
{
    if (request->due)
        TAILQ_REMOVE(&request->http->due, request, due_link);
    request->due = false;
}

void async_end(struct request *request)
{
    struct async_request *async = request->async;
    if (!async)
        return;
    request->async = NULL;
    unschedule(request);
    async->ops->release(request);
    free(request->state);
    request->state = NULL;
    request->http->stream_count -= async->is_stream;
    uv_close((uv_handle_t *)&async->poll, on_closed);
    uv_close((uv_handle_t *)&async->timer, on_closed);
}

const struct async_ops *async_ops(const struct request *request)
{
    return request->async->ops;
}

/* A request that is no stream runs once and has a client that waits for it, perhaps against a
 * deadline, so it goes before the streams. */
static void enqueue(struct request *request)
{
    struct http *http = request->http;
    if (request->due)
        return;
    request->due = true;
    if (request->async->is_stream)
        TAILQ_INSERT_TAIL(&http->due, request, due_link);
    else
        TAILQ_INSERT_HEAD(&http->due, request, due_link);
    uv_idle_start(&http->idle, http->on_idle);
}

void async_schedule(void *user)
{
    struct request *request = user;
    if (!request->async)
        return;
    request->async->run_is_due = true;
    enqueue(request);
}

bool async_run_next(struct http *http)
{
    struct request *request = TAILQ_FIRST(&http->due);
    if (!request)
        return false;
    unschedule(request);
    /* Either callback may end the request, but `async` lasts until the loop has closed it. */
    struct async_request *async = request->async;
    if (async->run_is_due) {
        async->run_is_due = false;
        async->ops->run(request);
    }
    if (request->async == async && async->timer_is_due) {
        async->timer_is_due = false;
        async->ops->on_timer(request);
    }
    return true;
}

/* Thousands of timers may end at once, so their work waits in the queue like any other. */
static void on_timer(uv_timer_t *timer)
{
    struct async_request *async = timer->data;
    async->timer_is_due = true;
    enqueue(async->request);
}

void async_set_timer(struct request *request, int64_t after_ms)
{
    request->async->timer_is_due = false;
    uv_timer_start(&request->async->timer, on_timer, (uint64_t)after_ms, 0);
}

void async_abort(struct request *request)
{
    const struct socket_writer *writer = &request->connection->writer;
    request->phase = REQUEST_ABORTED;
    async_end(request);
    /* A chunked body shows that it is broken by lacking its last chunk. */
    if (request->is_http_1_0)
        socket_writer_reset_on_close(writer);
    if (request->connection->paused)
        connection_resume(request->connection);
    else
        (void)shutdown(writer->fd, SHUT_RD);
}
