/* Lets another process, the heir, make one last call on the connection of a node that has died. The
 * backend is there already and has its plans, and the server needs no room for a new one.
 *
 * A copy of the socket waits as a message in a pair of Unix sockets. The node reads that message
 * itself to take the copy back, so the heir has nothing to do while the node lives.
 *
 * The copy is there only between calls. So the heir's message never follows half of the node's, and
 * a pooler never sees two calls at once. An encrypted connection is not offered, since its keys die
 * with the node. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "store/config.h"

struct pg_connection;

struct heir {
    int sender;
    int receiver; /* the heir needs a copy of this one */
};

/* On failure errno is set. */
bool heir_open(struct heir *heir);
void heir_close(const struct heir *heir);

/* For the store: the first when the connection falls idle, the second before it sends or closes. */
void heir_offer(const struct heir *heir, const struct pg_connection *connection);
void heir_withdraw(const struct heir *heir);

/* For the heir. Sends a call as client_call() does, and returns the socket, to be closed once the
 * call has had its time; or -1 if nothing was sent. The node may have read half of a
 * notification, so the reply cannot be parsed, and nothing may rely on the call. */
int heir_call(int receiver, const struct store_config *config, const char *function, cJSON *request,
              int64_t timeout_ms);
