/* The server's state, shared by the files of this folder. They include each other in this order:
 * socket_writer, server, acceptor, connection, request, async_request, turn, reply, request_body,
 * access, routes/, route, dispatch, http. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <microhttpd.h>
#include <uv.h>

#include "app/app.h"
#include "base/limits.h"
#include "http/listen.h"

#define TOKEN_DIGEST_SIZE 32

/* SHA-256 of tokens: comparing digests gives away neither their bytes nor their length. */
struct token_digests {
    unsigned char items[LIMIT_TOKENS][TOKEN_DIGEST_SIZE];
    size_t count;
};

/* The kinds of work that turn.h keeps apart, each with what one step of it is. */
enum work {
    WORK_OTHER,      /* a request, or one read of its body */
    WORK_STATUS,     /* a probe, or a leader status */
    WORK_SERVICE,    /* a service's call, on which its deadline depends */
    WORK_WITNESS,    /* another node's request for a confirmation, on which its lease depends */
    WORK_UPLOAD,     /* one read of tuples, or one block that is decompressed */
    WORK_LONG_REPLY, /* one block of it */
    WORK_HANDSHAKE,  /* one round of TLS, with its signature */
    WORK_KINDS,
};

struct work_queue {
    TAILQ_HEAD(, connection) postponed;
    size_t steps_left; /* in this pass */
};

/* acceptor.h says why there are two. */
enum daemon_kind {
    DAEMON_GENERAL,
    DAEMON_UPLOADS,
    DAEMON_KINDS,
};

struct daemon {
    struct MHD_Daemon *mhd;
    size_t connection_count;
    size_t arriving; /* added, but not taken on yet: libmicrohttpd 1.0 does that in its next run */
    bool is_readable;
    uv_poll_t poll;
};

static inline size_t daemon_connections(const struct daemon *daemon)
{
    return daemon->connection_count + daemon->arriving;
}

struct acceptor {
    size_t limit;
    struct newcomer *waiting; /* for its first bytes; or NULL */
    uv_poll_t poll;
    uv_timer_t timer;
};

struct http {
    const struct settings *settings;
    struct app *app;

    struct listen_socket socket;
    const char *url;   /* see http_url() */
    uint64_t instance; /* random, so that a producer can tell that the node has restarted */
    struct token_digests admin_tokens;
    struct token_digests read_tokens;
    struct certificate *certificate; /* NULL without TLS */
    struct acceptor acceptor;
    struct daemon daemons[DAEMON_KINDS];
    struct status_cache *status_cache;

    LIST_HEAD(, connection) connections;
    LIST_HEAD(, connection) woken;
    size_t connection_count;
    size_t connection_limit;
    size_t stream_count;
    size_t stream_limit;
    uint64_t request_count;
    size_t long_reply_bytes; /* of those that have not been sent whole */
    uint64_t refusal_count;  /* at any of the three limits */

    struct work_queue queues[WORK_KINDS];
    uint64_t pass_count;
    TAILQ_HEAD(, request) due; /* see async_schedule() */
    bool daemon_is_due;
    bool closing;
    uv_idle_t idle; /* runs `on_idle` while anything is due */
    uv_idle_cb on_idle;
    uv_timer_t sweep;
    int open_handles;
};
