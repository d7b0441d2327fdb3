#include "store/client.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/client_private.h"
#include "store/migration.h"
#include "store/sql.h"

#define CONNECT_TIMEOUT_MS 10000
#define STAGGER_MS 100
#define POLL_PAUSE_MS 100

struct client *client_begin_open(const struct store_config *config, struct error *error)
{
    struct client *client = calloc(1, sizeof *client);
    if (client == NULL) {
        error_memory(error);
        return NULL;
    }
    client->connector = connector_new(config, CONNECT_TIMEOUT_MS, STAGGER_MS, error);
    if (client->connector == NULL) {
        client_close(client);
        return NULL;
    }
    client->target = connector_target(client->connector);
    connector_begin(client->connector, NULL);
    return client;
}

enum client_state client_state(struct client *client, struct error *error)
{
    if (client->connection == NULL &&
        !connector_poll(client->connector, clock_now_ms(), &client->connection, error))
        return CLIENT_OPENING;
    return client->connection != NULL ? CLIENT_OPEN : CLIENT_FAILED;
}

struct client *client_open(const struct store_config *config, struct error *error)
{
    struct client *client = client_begin_open(config, error);
    if (client == NULL)
        return NULL;
    while (client_state(client, error) == CLIENT_OPENING) {
        struct pollfd ended = {connector_fd(client->connector), POLLIN, 0};
        (void)poll(&ended, 1,
                   clock_timeout_ms(connector_wake_at_ms(client->connector), clock_now_ms()));
    }
    if (client->connection == NULL) {
        client_close(client);
        return NULL;
    }
    return client;
}

void client_close(struct client *client)
{
    if (client != NULL) {
        pg_connection_close(client->connection);
        connector_free(client->connector);
        free(client);
    }
}

void client_trust_schema(struct client *client)
{
    client->schema.version = migration_latest();
}

static bool report_not_installed(const struct client *client, struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "schema %s is not installed in database %s; start a node, or run "
                     "`pgbaton migrate`",
                     sql_identifier(client->target->schema).text,
                     sql_identifier(PQdb(client->connection->pq)).text);
}

static bool check_schema(struct client *client, int64_t deadline_ms, struct error *error)
{
    if (client->schema.version > 0)
        return true;
    if (!schema_inspect(client->connection, client->target, deadline_ms, &client->schema, error)) {
        client->schema.version = 0;
        return false;
    }
    return client->schema.version > 0 || report_not_installed(client, error);
}

cJSON *client_run(struct client *client, char *sql, int64_t deadline_ms, struct error *error)
{
    enum sql_status status = pg_connection_run(client->connection, sql, deadline_ms, error);
    if (status == SQL_DENIED) {
        schema_advise_grant(client->connection, client->target->schema, error);
    } else if (status == SQL_BUSY) {
        schema_name_blockers(client->connection, client->target->schema, error);
    } else if (status == SQL_MISSING) {
        client->schema.version = 0;
        error_set(error, ERROR_NOT_FOUND, "%s; run `pgbaton migrate`",
                  error != NULL ? error->text : "");
    }
    if (status != SQL_DONE)
        return NULL;
    /* A demoted server goes on answering a client that only reads, with rows that never change. */
    if (strcmp(pg_connection_value(client->connection, 1, ""), "on") == 0) {
        error_set(error, ERROR_UNAVAILABLE, "lost the database: it has turned read-only");
        return NULL;
    }
    cJSON *reply = cJSON_Parse(pg_connection_value(client->connection, 0, "null"));
    if (reply == NULL)
        error_memory(error);
    return reply;
}

cJSON *client_call(struct client *client, const char *function, cJSON *request, int64_t timeout_ms,
                   struct error *error)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;

    char *text = cJSON_AddStringToObject(request, "path", client->target->path) != NULL
                     ? cJSON_PrintUnformatted(request)
                     : NULL;
    cJSON_Delete(request);
    cJSON *reply = NULL;
    if (text == NULL) {
        error_memory(error);
    } else if (check_schema(client, deadline_ms, error)) {
        reply =
            client_run(client, sql_call(client->target->schema, function, text, NULL, timeout_ms),
                       deadline_ms, error);
    }
    cJSON_free(text);
    return reply;
}

/* Returns true if there were any, and also if the connection broke: the next call reports that. */
static bool take_notifications(struct client *client)
{
    bool any = !pg_connection_transfer(client->connection, NULL);
    for (PGnotify *notification; (notification = PQnotifies(client->connection->pq)) != NULL;
         any = true)
        PQfreemem(notification);
    return any;
}

void client_wait(struct client *client, int64_t timeout_ms)
{
    if (!client->tried_listening && client->schema.version > 0) {
        client->tried_listening = true;
        (void)schema_listen(client->connection, client->target, &client->schema,
                            clock_now_ms() + CONNECT_TIMEOUT_MS, NULL);
        /* Changes from before the LISTEN were not announced, so the caller must read again. */
        return;
    }
    if (take_notifications(client))
        return;
    struct pollfd socket = {PQsocket(client->connection->pq), POLLIN, 0};
    int64_t wait_ms =
        client->connection->listening ? timeout_ms : time_min(timeout_ms, POLL_PAUSE_MS);
    (void)poll(&socket, 1, clock_timeout_ms(wait_ms, 0));
    (void)take_notifications(client);
}

bool client_migrate(struct client *client, int64_t timeout_ms, int *before, int *after,
                    struct error *error)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    struct schema_state state;
    if (!schema_inspect(client->connection, client->target, deadline_ms, &state, error))
        return false;
    *before = state.version;
    if (state.version < migration_latest() &&
        !schema_migrate(client->connection, client->target, false, deadline_ms, &state, error))
        return false;
    *after = state.version;
    return true;
}

const char *client_warning(const struct client *client)
{
    return client->connection->warning.text;
}
