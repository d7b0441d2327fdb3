/* Requests that outlast their handler: uploads, streams, and those that wait for something. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "http/request.h"

struct async_ops {
    /* Optional. Runs after async_schedule(), and when a full socket has room again. */
    void (*run)(struct request *request);

    /* Optional. Runs when the time of async_set_timer() has passed. */
    void (*on_timer)(struct request *request);

    /* Uploads only. Returns how many bytes it took; to take fewer, it must pause or reply. */
    size_t (*on_data)(struct request *request, const char *bytes, size_t size);

    /* Uploads only. It must reply, or pause to be called again. */
    void (*on_end)(struct request *request);

    /* Uploads only. The body cannot be decompressed, and it must reply. */
    void (*on_bad_body)(struct request *request, const struct error *error);

    /* Runs once, however the request ends. The state is freed afterwards. */
    void (*release)(struct request *request);
};

/* Returns `request->state`, zeroed. From here on the request is aborted when its client leaves. */
void *async_begin(struct request *request, const struct async_ops *ops, size_t state_size);

/* The same for an upload or an endless reply. NULL at LIMIT_STREAMS. */
void *async_begin_stream(struct request *request, const struct async_ops *ops, size_t state_size,
                         struct error *error);

/* Undoes async_begin(), if that was called. */
void async_end(struct request *request);

const struct async_ops *async_ops(const struct request *request);

/* Has `run` called soon, and once. It takes a `struct request`, and is a stream_wake. */
void async_schedule(void *user);

/* Runs the first due request. False if there is none. */
bool async_run_next(struct http *http);

void async_set_timer(struct request *request, int64_t after_ms);

/* Call it after writing to the socket, to be scheduled when a full one has room again. */
void async_watch_socket(struct request *request);

/* Call it after each part of an upload has been read. */
void async_note_input(struct request *request);

/* Drops the connection, in a way that the client can tell from the end of a reply. */
void async_abort(struct request *request);
