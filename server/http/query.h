/* A request that waits for a function of the database. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"
#include "http/request.h"

/* Exactly one of `reply`, which it takes over, and `error` is set. A refusal by the function is
 * an error. */
typedef void query_done(struct request *request, cJSON *reply, const struct error *error);

/* Takes over `arguments`. Unless the client leaves first, `done` runs once, perhaps at once. The
 * request has then had async_end(), and `done` must reply or call async_begin() again. */
void query_start(struct request *request, const char *function, cJSON *arguments, query_done *done);

/* The arguments {"group": the request's}. */
cJSON *query_for_group(const struct request *request);

/* Replies with whichever it is given. */
query_done query_pass_on;
