/* Runs operations on a blocking connection, for a command that is not a node. */
#pragma once

#include <stdint.h>

#include "app/operation.h"
#include "settings/settings.h"

/* Start with only the first part set. It connects when needed, also after a connection broke. */
struct admin {
    const struct settings *settings;
    int64_t call_timeout_ms; /* 0 for the default */
    /* Optional. Told what an operation waits for: after one second, then every five. */
    void (*on_progress)(const char *text);

    struct client *client;
    bool moved; /* of the last operation */
};

/* Takes over `operation`, and returns its result, which the caller deletes. */
cJSON *admin_run(struct admin *admin, struct operation operation, struct error *error);

/* Pauses until something may have changed, for at most half a second. */
void admin_wait(struct admin *admin, int64_t until_ms);

void admin_close(struct admin *admin);
