/* The server's state, shared by the files of this folder. They include each other in this order:
 * socket_writer, server, connection, request, async_request, reply, access, routes/, route,
 * dispatch, http. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <microhttpd.h>
#include <uv.h>

#include "app/app.h"
#include "http/listen.h"

#define TOKEN_DIGEST_SIZE 32

struct http {
    const struct settings *settings;
    struct app *app;

    struct listen_socket socket;
    const char *url; /* see http_url() */
    /* SHA-256 of the tokens: comparing digests gives away neither their bytes nor their length. */
    unsigned char admin_digest[TOKEN_DIGEST_SIZE];
    unsigned char read_digest[TOKEN_DIGEST_SIZE];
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

    TAILQ_HEAD(, request) due; /* see async_schedule() */
    bool daemon_is_due;
    bool closing;
    uv_poll_t poll;
    uv_idle_t idle; /* runs `on_idle` while anything is due */
    uv_idle_cb on_idle;
    uv_timer_t sweep;
    int open_handles;
};
