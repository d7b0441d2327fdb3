/* Where a consumer asks to start: the parameters of `tuples` and the ports. */
#pragma once

#include "http/request.h"
#include "stream/types.h"

/* Fills them into `start`, whose `port` must be set. Its texts then belong to the request. */
bool consume_start_read(const struct request *request, struct cursor_request *start,
                        struct error *error);
