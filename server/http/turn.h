/* Beats and deadlines go first: this file bounds the HTTP server's work in one turn of the loop,
 * whatever the clients ask.
 *
 * libmicrohttpd cannot be interrupted. In one pass it visits every connection that is ready, which
 * may be thousands. So work is cut into steps of a bounded size, and each callback asks here before
 * it takes one. A pass has a quota of steps for each `enum work`. A connection that comes too late
 * is postponed: it waits in that kind's queue, and the callback runs again in a later pass. A flood
 * of one kind therefore slows the other kinds little, and no connection is overtaken for ever.
 *
 * A turn runs passes for a few milliseconds, and then the requests of async_schedule() for as long.
 * Those must bound each of their runs, too. */
#pragma once

#include <stdbool.h>

#include "http/connection.h"

/* Begins to run the daemons on `loop`, by their `poll` handles and the server's `idle`. */
void turn_start(struct http *http, uv_loop_t *loop);

/* Whether the connection may take a step. If not, it has been postponed, and the callback must
 * return without having done anything. Call it only from within libmicrohttpd's calls. */
bool turn_take_step(struct connection *connection, enum work work);

/* The same for callbacks whose work is bounded by one read of the socket: they count as one step
 * a pass, however often they run. */
bool turn_take_read(struct connection *connection, enum work work);

/* Runs enough turns for replies to leave and streams to end, and then resumes every postponed
 * connection, so that the daemon can be stopped. */
void turn_finish(struct http *http);
