/* One request for a leader's output, printed as it comes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "cli/api_client.h"
#include "cli/follow/finder.h"
#include "cli/follow/printer.h"

#define TRANSFER_BODY_SIZE 8192

struct transfer {
    struct api_client *api;
    struct finder *finder;
    struct printer *printer;
    const struct leader *leader;
    const char *from;    /* used while the printer has no key; or NULL */
    const char *warning; /* logged if the stream begins; or NULL */

    /* The outcome. */
    long status;                   /* 0 without a reply */
    char body[TRANSFER_BODY_SIZE]; /* of a reply other than 200; terminated */
    size_t body_size;

    int64_t heard_ms;
};

/* Runs until the stream ends, another node leads or the printer is done. On failure the error is
 * ERROR_UNAVAILABLE where trying again may work. */
bool transfer_run(struct transfer *transfer, struct error *error);
