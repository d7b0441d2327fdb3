/* A file descriptor that the loop can use without ever blocking: a pipe, terminal, socket or file.
 */
#pragma once

#include <stdbool.h>

#include <uv.h>

#include "base/error.h"

struct descriptor {
    int fd;
    int shared_flags; /* to put back on a descriptor that others share, or -1 */
    uv_poll_t *poll;  /* NULL for a file, which is always ready */
    int events;
    bool watching;
    void (*on_ready)(void *user);
    void *user;
};

/* `fd` stays the caller's. `events` is UV_READABLE or UV_WRITABLE. `descriptor` must not move. */
bool descriptor_open(struct descriptor *descriptor, uv_loop_t *loop, int fd, int events,
                     void (*on_ready)(void *user), void *user, struct error *error);

/* Safe on a descriptor that is all zero. */
void descriptor_close(struct descriptor *descriptor);

/* Whether to call `on_ready` when the descriptor is ready, or has failed. */
void descriptor_watch(struct descriptor *descriptor, bool watching);
