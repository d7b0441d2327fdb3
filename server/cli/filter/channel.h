/* A descriptor that the loop can use without ever blocking: a pipe, terminal, socket or file. */
#pragma once

#include <stdbool.h>

#include <uv.h>

#include "base/error.h"

struct channel {
    int fd;
    int shared_flags; /* to put back on a descriptor that others share, or -1 */
    uv_poll_t *poll;  /* NULL for a file, which is always ready */
    int events;
    bool watching;
    void (*on_ready)(void *user);
    void *user;
};

/* `fd` stays the caller's. `events` is UV_READABLE or UV_WRITABLE. `channel` must not move. */
bool channel_open(struct channel *channel, uv_loop_t *loop, int fd, int events,
                  void (*on_ready)(void *user), void *user, struct error *error);

/* Safe on a channel that is all zero. */
void channel_close(struct channel *channel);

/* Whether to call `on_ready` when the descriptor is ready, or has failed. */
void channel_watch(struct channel *channel, bool watching);
