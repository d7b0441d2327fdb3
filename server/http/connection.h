/* A client's connection: its place among the limits, its deadline and its present request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <microhttpd.h>

#include "http/request.h"
#include "http/wire.h"

struct connection {
    struct MHD_Connection *mhd;
    struct wire wire;
    struct certificate *certificate;
    int64_t deadline_ms; /* when it is closed, unless it is paused */
    bool surplus;        /* it came past the limit, and gets one probe or one refusal */
    bool tuned;          /* by wire_tune_for_stream() */
    struct request request;
    LIST_ENTRY(connection) link;
};

/* Sets the limits of `http` to what the process may open, after raising that as far as needed.
 * Returns how many connections to accept: some more, so that those can be told of the limit. */
unsigned connection_fit_limits(struct http *http);

/* For MHD_OPTION_NOTIFY_CONNECTION. */
void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode code);

struct connection *connection_of(struct MHD_Connection *mhd);

/* Gives the client `ms` from now for its next step. Unlike libmicrohttpd's own timeout, this one
 * is not renewed by every byte that trickles in. */
void connection_allow(struct connection *connection, int64_t ms);

/* Call it when a body's reader is about to end the connection. libmicrohttpd then only marks it as
 * closed, and would keep the socket open for as long as an older connection lasts. */
void connection_expect_close(struct connection *connection);
