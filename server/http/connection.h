/* A client's connection: whether it is within the limit, its deadline, and whether it is paused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <microhttpd.h>

#include "http/server.h"
#include "http/socket_writer.h"

struct connection {
    struct http *http;
    struct daemon *daemon;
    struct MHD_Connection *mhd;
    struct socket_writer writer;
    struct certificate *certificate;
    int64_t deadline_ms; /* when it is closed, unless it is paused */
    bool over_limit;     /* it came past the limit, and gets one probe or one refusal */
    bool paused;
    struct request *request; /* the present or next one; dispatch.c owns it */
    LIST_ENTRY(connection) link;

    bool woken; /* by connection_wake(), until the end of the pass after `woken_pass` */
    uint64_t woken_pass;
    LIST_ENTRY(connection) woken_link;

    /* For turn.c */
    bool postponed;
    bool has_step; /* it was given one when it was resumed */
    uint64_t read_pass;
    TAILQ_ENTRY(connection) queue_link;

    /* For tls_handshake.c */
    bool in_handshake;
    uv_poll_t *handshake_poll; /* while it waits for the client */
};

/* Sets the limits of `http` to what the process may open, after raising that as far as needed.
 * Returns how many connections to accept: some more, so that those can be told of the limit. */
unsigned connection_fit_limits(struct http *http);

struct connection *connection_new(struct http *http, struct MHD_Connection *mhd);
void connection_free(struct connection *connection);

/* Lets a connection stay open although it came past the limit. */
void connection_admit(struct connection *connection);

/* Stops libmicrohttpd from reading or writing, until connection_resume() or a reply. Pause only
 * from within one of its calls: a route's handler, an upload's callbacks or a body's reader. */
void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);

/* Undoes MHD_suspend_connection(), and has the daemon run before the loop next waits. */
void connection_wake(struct connection *connection);

/* libmicrohttpd misses a close that came with the last data, and keeps the socket until it has been
 * idle for long. This looks for one, at the cost of a system call. */
void connection_look_for_close(const struct connection *connection);

/* Call it after each pass of the daemon. */
void connection_end_pass(struct http *http);

/* Gives the client `ms` from now for its next step. Unlike libmicrohttpd's own timeout, this one
 * is not renewed by every byte that trickles in. */
void connection_set_timeout(struct connection *connection, int64_t ms);

/* Call it when a body's reader is about to end the connection. libmicrohttpd then only marks it as
 * closed, and would keep the socket open for as long as an older connection lasts. */
void connection_expect_close(struct connection *connection);
