/* The headers that say where a group's output starts, and how to read its keys. A follower needs
 * nothing else, not even the database; follow/reply.h reads them. */
#pragma once

#include <microhttpd.h>

#include "app/consumer.h"

/* Adds those that the consumer knows. */
void output_headers_add(struct MHD_Response *response, const struct consumer *consumer);
