/* A request that waits for an operation. */
#pragma once

#include "app/operation.h"
#include "http/request.h"

/* Exactly one of `reply`, which it takes over, and `error` is set. */
typedef void query_done(struct request *request, cJSON *reply, const struct error *error);

/* Takes over `operation`. Unless the client leaves first, `done` runs once, later. It must reply,
 * or call async_begin(). */
void query_start(struct request *request, struct operation operation, query_done *done);

/* Replies with whichever it is given. */
query_done query_pass_on;
