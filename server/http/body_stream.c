#include "http/body_stream.h"

#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "http/async_request.h"
#include "http/reply.h"

#define EVENTS_TYPE "text/event-stream"

#define EVENTS_RETRY_MS 1000

static const struct setting keepalive_row = {.name = "keepalive",
                                             .kind = SETTING_DURATION,
                                             .min = LIMIT_KEEPALIVE_MIN_MS,
                                             .max = LIMIT_WAIT_MAX_MS,
                                             .may_be_off = true};

static bool wants_events(const struct request *request)
{
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    return accept && strcasestr(accept, EVENTS_TYPE);
}

void body_stream_reply_later(struct request *request, const struct error *why)
{
    if (!wants_events(request)) {
        reply_error(request, why);
        return;
    }
    char text[ERROR_TEXT_SIZE + sizeof "retry: 2147483647\n: \n\n"];
    snprintf(text, sizeof text, "retry: %d\n: %s\n\n", EVENTS_RETRY_MS, why->text);
    struct MHD_Response *response =
        check_alloc(MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY));
    response_set_type(response, EVENTS_TYPE);
    reply_with(request, MHD_HTTP_OK, response);
}

bool body_stream_init(struct body_stream *body, struct request *request, struct error *error)
{
    /* A comment costs a reader of events nothing, so they get one without asking. */
    bool sse = wants_events(request);
    *body = (struct body_stream){
        .request = request, .sse = sse, .keepalive_ms = sse ? BODY_STREAM_KEEPALIVE_MS : 0};
    return request_value(request, &keepalive_row, &body->keepalive_ms, error);
}

/* Runs twice: when the headers have gone, and when async_end() has been called. */
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is libmicrohttpd's
static ssize_t read_body(void *user, uint64_t position, char *buffer, size_t size)
{
    (void)position, (void)buffer, (void)size;
    struct request *request = user;
    if (request->async) {
        connection_pause(request->connection);
        async_schedule(request);
        return 0;
    }
    bool aborted = request->phase == REQUEST_ABORTED;
    if (aborted || request->is_http_1_0)
        connection_expect_close(request->connection);
    return aborted ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
}

struct MHD_Response *body_stream_response(const struct body_stream *body)
{
    struct request *request = body->request;
    struct MHD_Response *response = response_from_reader(request, 1, read_body, request, NULL);
    response_set_type(response, body->sse ? EVENTS_TYPE : "application/x-ndjson");
    response_add_header(response, "X-Accel-Buffering", "no");
    return response;
}

void body_stream_begin(struct body_stream *body, struct MHD_Response *response)
{
    struct request *request = body->request;
    body->written_ms = clock_now_ms();
    if (body->keepalive_ms > 0)
        async_set_timer(request, body->keepalive_ms);
    reply_with(request, MHD_HTTP_OK, response);
}

bool body_stream_is_ready(const struct body_stream *body)
{
    const struct request *request = body->request;
    const struct socket_writer *writer = &request->connection->writer;
    return request->connection->paused && request->status != 0 && !writer->blocked &&
           !writer->broken;
}

bool body_stream_flush(struct body_stream *body)
{
    struct request *request = body->request;
    struct socket_writer *writer = &request->connection->writer;
    socket_writer_flush(writer);
    if (writer->broken) {
        async_abort(request);
        return false;
    }
    async_watch_socket(request);
    return body_stream_is_ready(body);
}

void body_stream_write(struct body_stream *body, const char *bytes, size_t size)
{
    struct request *request = body->request;
    struct socket_writer *writer = &request->connection->writer;
    char head[sizeof "ffffffffffffffff\r\n"];
    size_t head_size = (size_t)snprintf(head, sizeof head, "%zx\r\n", size);
    struct iovec chunk[] = {{head, head_size}, {(char *)bytes, size}, {"\r\n", 2}};
    if (request->is_http_1_0)
        socket_writer_send(writer, &chunk[1], 1);
    else
        socket_writer_send(writer, chunk, COUNT_OF(chunk));
    body->written_ms = clock_now_ms();
    if (writer->broken)
        async_schedule(request);
    async_watch_socket(request);
}

void body_stream_keep_alive(struct body_stream *body)
{
    int64_t wait_ms = body->written_ms + body->keepalive_ms - clock_now_ms();
    if (wait_ms <= 0 && body_stream_is_ready(body) && !body->inside_line) {
        const char *filler = body->sse ? ":\n\n" : "\n";
        body_stream_write(body, filler, strlen(filler));
    }
    async_set_timer(body->request, wait_ms > 0 ? wait_ms : body->keepalive_ms);
}

void body_stream_end(struct body_stream *body)
{
    struct request *request = body->request;
    if (body->inside_line) {
        async_abort(request);
        return;
    }
    async_end(request);
    connection_resume(request->connection);
}
