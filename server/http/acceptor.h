/* Accepts connections, and gives each to one of the two daemons.
 *
 * libmicrohttpd has one size of buffer for all connections of a daemon, and clears it for every
 * request. Small requests need it small, and an upload of tuples needs it large, or it spends a
 * third of its time on system calls. So a connection whose first bytes announce a long body goes to
 * a daemon of its own. That choice changes only the speed. */
#pragma once

#include "http/server.h"

/* Accepts while the daemons have fewer than `limit` connections. Further clients wait. */
void acceptor_start(struct http *http, uv_loop_t *loop, size_t limit);

/* Closes the listening socket. `on_closed` runs for ACCEPTOR_HANDLES handles, with `http` as their
 * data. */
void acceptor_close(struct http *http, uv_close_cb on_closed);

#define ACCEPTOR_HANDLES 2
