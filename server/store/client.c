#include "store/client.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/client_private.h"
#include "store/migration.h"
#include "store/sql.h"

#define CONNECT_TIMEOUT_MS 10000
#define STAGGER_MS 100
#define POLL_PAUSE_MS 100

struct client *client_open(const struct store_config *config, struct error *error)
{
    struct client *client = calloc(1, sizeof *client);
    if (client == NULL) {
        error_memory(error);
        return NULL;
    }
    client->dialer = dialer_new(config, CONNECT_TIMEOUT_MS, STAGGER_MS, error);
    if (client->dialer != NULL) {
        client->target = dialer_target(client->dialer);
        dialer_begin(client->dialer, DIAL_PLAIN);
        while (!dialer_poll(client->dialer, clock_now_ms(), &client->link, error)) {
            struct pollfd ended = {dialer_fd(client->dialer), POLLIN, 0};
            (void)poll(&ended, 1,
                       clock_timeout_ms(dialer_wake_at_ms(client->dialer), clock_now_ms()));
        }
    }
    if (client->link == NULL) {
        client_close(client);
        return NULL;
    }
    return client;
}

void client_close(struct client *client)
{
    if (client != NULL) {
        link_free(client->link);
        dialer_free(client->dialer);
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
                     sql_identifier(PQdb(client->link->connection)).text);
}

static bool check_schema(struct client *client, int64_t deadline_ms, struct error *error)
{
    if (client->schema.version > 0)
        return true;
    if (!schema_inspect(client->link, client->target, deadline_ms, &client->schema, error)) {
        client->schema.version = 0;
        return false;
    }
    return client->schema.version > 0 || report_not_installed(client, error);
}

cJSON *client_run(struct client *client, char *sql, int64_t deadline_ms, struct error *error)
{
    enum outcome outcome = link_run(client->link, sql, deadline_ms, error);
    if (outcome == OUTCOME_DENIED) {
        schema_advise_grant(client->link, client->target->schema, error);
    } else if (outcome == OUTCOME_MISSING) {
        client->schema.version = 0;
        error_set(error, ERROR_NOT_FOUND, "%s; run `pgbaton migrate`",
                  error != NULL ? error->text : "");
    }
    if (outcome != OUTCOME_DONE)
        return NULL;
    /* A demoted server goes on answering a client that only reads, with rows that never change. */
    if (strcmp(link_value(client->link, 1, ""), "on") == 0) {
        error_set(error, ERROR_UNAVAILABLE, "lost the database: it has turned read-only");
        return NULL;
    }
    cJSON *reply = cJSON_Parse(link_value(client->link, 0, "null"));
    if (reply == NULL)
        error_memory(error);
    return reply;
}

cJSON *client_call(struct client *client, const char *function, cJSON *request, int64_t timeout_ms,
                   struct error *error)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    if (request == NULL)
        request = cJSON_CreateObject();
    char *text = cJSON_AddStringToObject(request, "path", client->target->path) != NULL
                     ? cJSON_PrintUnformatted(request)
                     : NULL;
    cJSON_Delete(request);
    cJSON *reply = NULL;
    if (text == NULL) {
        error_memory(error);
    } else if (check_schema(client, deadline_ms, error)) {
        reply = client_run(client, sql_call(client->target->schema, function, text, timeout_ms),
                           deadline_ms, error);
    }
    cJSON_free(text);
    return reply;
}

/* Whether there were any, or the connection broke, which the next call will report. */
static bool take_notices(struct client *client)
{
    bool any = !link_pump(client->link, NULL);
    for (PGnotify *notice; (notice = PQnotifies(client->link->connection)) != NULL; any = true)
        PQfreemem(notice);
    return any;
}

void client_wait(struct client *client, int fd, int64_t timeout_ms)
{
    if (!client->tried_listening && client->schema.version > 0) {
        client->tried_listening = true;
        (void)schema_listen(client->link, &client->schema, clock_now_ms() + CONNECT_TIMEOUT_MS,
                            NULL);
        /* What changed since the caller's last look was not announced. */
        return;
    }
    if (take_notices(client))
        return;
    struct pollfd fds[] = {{PQsocket(client->link->connection), POLLIN, 0}, {fd, POLLIN, 0}};
    int64_t wait_ms = client->link->listening ? timeout_ms : time_min(timeout_ms, POLL_PAUSE_MS);
    (void)poll(fds, COUNT_OF(fds), clock_timeout_ms(wait_ms, 0));
    (void)take_notices(client);
}

bool client_migrate(struct client *client, int64_t timeout_ms, int *before, int *after,
                    struct error *error)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    struct schema_state state;
    if (!schema_inspect(client->link, client->target, deadline_ms, &state, error))
        return false;
    *before = state.version;
    if (state.version < migration_latest() &&
        !schema_migrate(client->link, client->target, false, deadline_ms, &state, error))
        return false;
    *after = state.version;
    return true;
}
