/* The server's state, shared by the files of this module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <microhttpd.h>
#include <uv.h>

#include "http/access.h"
#include "http/http.h"
#include "http/listen.h"

struct connection;
struct request;

struct http {
    const struct settings *settings;
    struct app *app;

    struct listen_socket socket;
    struct access access;
    struct certificate *certificate; /* NULL without TLS */
    struct MHD_Daemon *daemon;
    struct status_cache *status_cache;

    LIST_HEAD(, connection) connections;
    size_t connection_count;
    size_t connection_limit;
    size_t stream_count;
    size_t stream_limit;
    uint64_t request_count;
    uint64_t refusal_count; /* at either limit */

    TAILQ_HEAD(, request) due; /* see request_schedule() */
    bool daemon_is_due;
    bool closing;
    uv_poll_t poll;
    uv_idle_t idle; /* active while anything is due */
    uv_timer_t sweep;
    int open_handles;
};

/* Has the due requests, and the daemon if it is due, run before the loop next waits. */
void http_wake(struct http *http);
