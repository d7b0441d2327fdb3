/* A blocking connection, for commands and for the warden. Calls are as in store.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/error.h"
#include "store/store.h"

struct client;

/* Makes one attempt to connect. It neither installs nor upgrades the schema. */
struct client *client_open(const struct store_config *config, struct error *error);
void client_close(struct client *client);

enum client_state {
    CLIENT_OPENING,
    CLIENT_OPEN,
    CLIENT_FAILED, /* the error says why; close it */
};

/* The same attempt without blocking. Ask for its state now and then, and call once it is open. */
struct client *client_begin_open(const struct store_config *config, struct error *error);
enum client_state client_state(struct client *client, struct error *error);

/* Saves the round trip that checks the schema, for a caller that knows it to be installed. */
void client_trust_schema(struct client *client);

/* Calls `function` with `request`, an object that it takes over and to which it adds "path". The
 * caller deletes the reply, which may be a JSON null. Fails with ERROR_NOT_FOUND if the schema is
 * not installed. After ERROR_UNAVAILABLE, close the client. */
cJSON *client_call(struct client *client, const char *function, cJSON *request, int64_t timeout_ms,
                   struct error *error);

/* Waits until something may have changed on the path, for at most `timeout_ms`. Where it cannot
 * listen, it returns after a short pause. */
void client_wait(struct client *client, int64_t timeout_ms);

/* Installs or upgrades the schema, and says which version it had before (0: none) and has now. */
bool client_migrate(struct client *client, int64_t timeout_ms, int *before, int *after,
                    struct error *error);

/* What the operator must know after client_migrate(), or an empty text. */
const char *client_warning(const struct client *client);
