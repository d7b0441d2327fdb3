/* The endless body of a reply, as NDJSON or as server-sent events. libmicrohttpd sends the headers
 * and the last chunk; in between the request is paused, and the body goes to the socket_writer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "http/request.h"

#define BODY_STREAM_KEEPALIVE_MS 15000

struct body_stream {
    struct request *request;
    bool sse;
    bool inside_line;     /* the last write ended in the middle of a line */
    int64_t keepalive_ms; /* or 0 */
    int64_t written_ms;
};

/* Reads the Accept header and the `keepalive` parameter. */
bool body_stream_init(struct body_stream *body, struct request *request, struct error *error);

/* Replies that there is no room for now. An EventSource gives up for good on any status but 200, so
 * it gets a body without events, after which it tries again. */
void body_stream_reply_later(struct request *request, const struct error *why);

/* The caller may add headers to it, and must pass it to body_stream_begin(). */
struct MHD_Response *body_stream_response(const struct body_stream *body);

/* Replies 200 to a request after async_begin_stream(), and schedules it once the headers have gone.
 */
void body_stream_begin(struct body_stream *body, struct MHD_Response *response);

/* Sends what is left of the last write. Returns whether the body takes more; if not, the
 * request will be scheduled when it does, or has been aborted and its state is gone. */
bool body_stream_flush(struct body_stream *body);

/* Whether the headers have gone, and nothing else is waiting to. */
bool body_stream_is_ready(const struct body_stream *body);

/* Sends `size` > 0 bytes on a body that is ready. */
void body_stream_write(struct body_stream *body, const char *bytes, size_t size);

/* Call it from the request's `on_timer`. */
void body_stream_keep_alive(struct body_stream *body);

/* Ends a body that is ready: cleanly unless a line is unfinished. Calls async_end(). */
void body_stream_end(struct body_stream *body);
