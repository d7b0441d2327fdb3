/* The endless body of a reply, as NDJSON or as server-sent events. libmicrohttpd sends the headers
 * and the last chunk; in between the request is paused, and the body goes to the wire. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "http/request.h"

struct channel {
    struct request *request;
    bool events;
    bool inside_line;
    int64_t keepalive_ms; /* or 0 */
    int64_t written_ms;
};

/* Reads the Accept header and the `keepalive` parameter. */
bool channel_init(struct channel *channel, struct request *request, struct error *error);

/* Replies 200 to the held request, and schedules it once the headers have gone. An `epoch` other
 * than 0 is sent as Pgbaton-Epoch. */
void channel_begin(struct channel *channel, int64_t epoch);

/* Sends what is left of the last write. Returns whether the channel takes more; if not, the
 * request will be scheduled when it does, or has been aborted and its state is gone. */
bool channel_flush(struct channel *channel);

/* Whether the headers have gone, and nothing else is waiting to. */
bool channel_is_ready(const struct channel *channel);

/* Sends `size` > 0 bytes on a channel that is ready. */
void channel_write(struct channel *channel, const char *bytes, size_t size);

/* For the holder's `on_timer`. */
void channel_keep_alive(struct channel *channel);

/* Ends a channel that is ready: cleanly unless a line is unfinished. Releases the hold. */
void channel_end(struct channel *channel);
