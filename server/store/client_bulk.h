/* Calls of a client that move much data. Each takes over `request` and adds "path" to it, as
 * client_call() does, but none checks the schema's version. After a failure, close the client. */
#pragma once

#include "store/binary_array.h"
#include "store/client.h"

/* Calls a function that returns text. The result lasts until the client's next call. */
const char *client_call_for_text(struct client *client, const char *function, cJSON *request,
                                 int64_t timeout_ms, struct error *error);

/* Begins a transaction, and puts the arrays into its cursor `pgbaton_arrays`: a row for each, with
 * a column for each binary_type, of which all but one are null. There is at least one array. The
 * server ends the connection unless client_begin_call() follows within 10 s.
 *
 * No timeout of the server ends a statement that waits for the rest of its input, as COPY would
 * from a client that has frozen. So the arrays go first, while the transaction has locked nothing,
 * and then the call and its commit go as one message. */
bool client_send_arrays(struct client *client, const struct binary_array *arrays, size_t count,
                        int64_t timeout_ms, struct error *error);

/* Starts a call in that transaction, and its commit. */
bool client_begin_call(struct client *client, const char *function, cJSON *request,
                       int64_t timeout_ms, struct error *error);

/* Has `client` read for `other`, whose call has begun, whenever it waits; NULL ends that. Else a
 * call that sends many notices could not end, while `client` waits for its backend in a pooler. */
void client_keep_reading(struct client *client, const struct client *other);

/* Waits for that commit, and returns the call's reply for the caller to delete. */
cJSON *client_end_call(struct client *client, int64_t timeout_ms, struct error *error);
