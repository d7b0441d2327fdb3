/* The inside of a client, for the files of this folder. */
#pragma once

#include <cjson/cJSON.h>

#include "store/connector.h"
#include "store/pg_connection.h"
#include "store/schema.h"
#include "store/target.h"

struct client {
    struct connector *connector;
    const struct target *target;
    struct pg_connection *connection;
    struct schema_state schema;
    bool tried_listening;
};

/* Runs `sql`, which it takes over, and parses the one JSON value that it returns. */
cJSON *client_run(struct client *client, char *sql, int64_t deadline_ms, struct error *error);
