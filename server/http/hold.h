/* Requests that outlast their handler: uploads, streams, and those that wait for something. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "http/request.h"

struct hold_ops {
    /* It counts against LIMIT_STREAMS. */
    bool is_stream;

    /* Optional. Runs after hold_schedule(), and when a blocked wire has room again. */
    void (*run)(struct request *request);

    /* Optional. Runs when the time of hold_set_timer() has passed. */
    void (*on_timer)(struct request *request);

    /* Uploads only. Returns how many bytes it took; to take fewer, it must pause or reply. */
    size_t (*on_data)(struct request *request, const char *bytes, size_t size);

    /* Uploads only. It must reply, or pause to be called again. */
    void (*on_end)(struct request *request);

    /* Runs once, however the request ends. The state is freed afterwards. */
    void (*release)(struct request *request);
};

/* Returns `request->state`, zeroed; or NULL after replying 503. From here on the request is
 * aborted as soon as its client leaves. */
void *hold_take(struct request *request, const struct hold_ops *ops, size_t state_size);

/* Does nothing to a request that is not held. */
void hold_release(struct request *request);

/* NULL for a request that is not held. */
const struct hold_ops *hold_ops(const struct request *request);

/* Stops libmicrohttpd from reading or writing, until hold_resume() or a reply. Pause only from
 * within one of its calls: a route's handler, `on_data` or `on_end`. */
void hold_pause(struct request *request);
void hold_resume(struct request *request);

/* Has `run` called soon, and once. It takes a `struct request`, and is a stream_wake. */
void hold_schedule(void *request);

/* Runs the first due request. False if there is none. */
bool hold_run_next(struct http *http);

void hold_set_timer(struct request *request, int64_t after_ms);

/* Call it after writing to the wire: it waits for room while the wire is blocked. */
void hold_watch_wire(struct request *request);

/* Call it after each part of an upload has been read. */
void hold_note_input(struct request *request);

/* Drops the connection, in a way that the client can tell from the end of a reply. */
void hold_abort(struct request *request);
