#include "http/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "http/connection.h"
#include "http/hold.h"
#include "http/reply.h"

#define EVENTS_TYPE "text/event-stream"

/* A comment costs a reader of events nothing, so they get one without asking. */
#define EVENTS_KEEPALIVE_MS 15000

static const struct setting keepalive_row = {.name = "keepalive",
                                             .kind = SETTING_DURATION,
                                             .min = LIMIT_KEEPALIVE_MIN_MS,
                                             .max = LIMIT_WAIT_MAX_MS,
                                             .may_be_off = true};

bool channel_init(struct channel *channel, struct request *request, struct error *error)
{
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    bool events = accept && strcasestr(accept, EVENTS_TYPE);
    *channel = (struct channel){
        .request = request, .events = events, .keepalive_ms = events ? EVENTS_KEEPALIVE_MS : 0};
    return request_value(request, &keepalive_row, &channel->keepalive_ms, error);
}

/* Runs twice: when the headers have gone, and when the hold has been released. */
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is libmicrohttpd's
static ssize_t read_body(void *user, uint64_t position, char *buffer, size_t size)
{
    (void)position, (void)buffer, (void)size;
    struct request *request = user;
    if (request->hold) {
        hold_pause(request);
        hold_schedule(request);
        return 0;
    }
    bool aborted = request->phase == REQUEST_ABORTED;
    if (aborted || request->is_http_1_0)
        connection_expect_close(request->connection);
    return aborted ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
}

void channel_begin(struct channel *channel, int64_t epoch)
{
    struct request *request = channel->request;
    struct MHD_Response *response = check_alloc(
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 1, read_body, request, NULL));
    response_set_type(response, channel->events ? EVENTS_TYPE : "application/x-ndjson");
    response_add_header(response, "X-Accel-Buffering", "no");
    if (epoch != 0) {
        char digits[sizeof "-9223372036854775808"];
        snprintf(digits, sizeof digits, "%" PRId64, epoch);
        response_add_header(response, "Pgbaton-Epoch", digits);
    }
    channel->written_ms = clock_now_ms();
    if (channel->keepalive_ms > 0)
        hold_set_timer(request, channel->keepalive_ms);
    reply_with(request, MHD_HTTP_OK, response);
}

bool channel_is_ready(const struct channel *channel)
{
    const struct request *request = channel->request;
    const struct wire *wire = &request->connection->wire;
    return request->paused && request->status != 0 && !wire->blocked && !wire->broken;
}

bool channel_flush(struct channel *channel)
{
    struct request *request = channel->request;
    struct wire *wire = &request->connection->wire;
    wire_flush(wire);
    if (wire->broken) {
        hold_abort(request);
        return false;
    }
    hold_watch_wire(request);
    return channel_is_ready(channel);
}

void channel_write(struct channel *channel, const char *bytes, size_t size)
{
    struct request *request = channel->request;
    struct wire *wire = &request->connection->wire;
    char head[sizeof "ffffffffffffffff\r\n"];
    size_t head_size = (size_t)snprintf(head, sizeof head, "%zx\r\n", size);
    struct iovec chunk[] = {{head, head_size}, {(char *)bytes, size}, {"\r\n", 2}};
    if (request->is_http_1_0)
        wire_send(wire, &chunk[1], 1);
    else
        wire_send(wire, chunk, COUNT_OF(chunk));
    channel->written_ms = clock_now_ms();
    if (wire->broken)
        hold_schedule(request);
    hold_watch_wire(request);
}

void channel_keep_alive(struct channel *channel)
{
    int64_t wait_ms = channel->written_ms + channel->keepalive_ms - clock_now_ms();
    if (wait_ms <= 0 && channel_is_ready(channel) && !channel->inside_line) {
        const char *filler = channel->events ? ":\n\n" : "\n";
        channel_write(channel, filler, strlen(filler));
    }
    hold_set_timer(channel->request, wait_ms > 0 ? wait_ms : channel->keepalive_ms);
}

void channel_end(struct channel *channel)
{
    struct request *request = channel->request;
    if (channel->inside_line) {
        hold_abort(request);
        return;
    }
    hold_release(request);
    hold_resume(request);
}
