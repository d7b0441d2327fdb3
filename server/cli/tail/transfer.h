/* One request for a leader's output, printed as it comes. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cli/api_client.h"
#include "cli/tail/finder.h"
#include "cli/tail/printer.h"
#include "follow/follower.h"

/* The parts of `tail`, which last from one request to the next. */
struct tail {
    struct api_client api;
    struct finder finder;
    struct follower *follower;
    struct printer printer;
    bool has_urls;        /* it reads through any node, and `finder` has only the group */
    int64_t head_wait_ms; /* then: how much longer than usual to wait for a reply */
};

/* Runs until the stream ends, another node leads or the printer is done. Fails only where trying
 * again cannot help. */
bool transfer_run(struct tail *tail, const struct leader *leader, struct error *error);
