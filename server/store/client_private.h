/* The inside of a client, for the files of this folder. */
#pragma once

#include "store/client.h"
#include "store/dialer.h"
#include "store/link.h"
#include "store/schema.h"
#include "store/target.h"

struct client {
    struct dialer *dialer;
    const struct target *target;
    struct link *link;
    struct schema_state schema;
    bool tried_listening;
};

/* Runs `sql`, which it takes over, and parses the one JSON value that it returns. */
cJSON *client_run(struct client *client, char *sql, int64_t deadline_ms, struct error *error);
