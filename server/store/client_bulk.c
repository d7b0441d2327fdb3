#include "store/client_bulk.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/client_private.h"
#include "store/sql.h"
#include "json/json.h"

#define IDLE_TIMEOUT_MS 10000

static char *call_sql(const struct client *client, const char *function, cJSON *request,
                      int64_t timeout_ms)
{
    json_add_text(request, "path", client->target->path);
    char *text = json_print(request, "");
    char *sql = sql_call(client->target->schema, function, text, NULL, timeout_ms);
    free(text);
    return check_alloc(sql);
}

const char *client_call_for_text(struct client *client, const char *function, cJSON *request,
                                 int64_t timeout_ms, struct error *error)
{
    char *sql = call_sql(client, function, request, timeout_ms);
    if (pg_connection_run(client->connection, sql, clock_now_ms() + timeout_ms, error) != SQL_DONE)
        return NULL;
    return pg_connection_value(client->connection, 0, "");
}

static bool begin(struct client *client, int64_t deadline_ms, struct error *error)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql,
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = %d; "
            "SET LOCAL idle_in_transaction_session_timeout = %d",
            clock_timeout_ms(time_max(deadline_ms - clock_now_ms(), 1), 0), IDLE_TIMEOUT_MS);
    return pg_connection_run(client->connection, sql_end(&sql), deadline_ms, error) == SQL_DONE;
}

bool client_send_arrays(struct client *client, const struct binary_array *arrays, size_t count,
                        int64_t timeout_ms, struct error *error)
{
    static const char *const casts[] = {[BINARY_BIGINT] = "::bigint[], ",
                                        [BINARY_NUMERIC] = "::numeric[], ",
                                        [BINARY_BOOLEAN] = "::boolean[], ",
                                        [BINARY_TEXT] = "::text[]"};
    CHECK(count > 0);
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    if (!begin(client, deadline_ms, error))
        return false;
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "DECLARE pgbaton_arrays SCROLL CURSOR FOR VALUES ");
    for (size_t i = 0; i < count; i++) {
        sql_add(&sql, "%s", i > 0 ? "), (" : "(");
        for (size_t type = 0; type < COUNT_OF(casts); type++)
            if (type == arrays[i].type)
                sql_add(&sql, "$%zu%s", i + 1, casts[type]);
            else
                sql_add(&sql, "NULL%s", casts[type]);
    }
    sql_add(&sql, ")");
    struct pg_connection *connection = client->connection;
    return pg_connection_send_arrays(connection, sql_end(&sql), arrays, count, error) ==
               SQL_PENDING &&
           pg_connection_wait(connection, deadline_ms, error) == SQL_DONE;
}

bool client_begin_call(struct client *client, const char *function, cJSON *request,
                       int64_t timeout_ms, struct error *error)
{
    char *call = call_sql(client, function, request, timeout_ms);
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "%s; COMMIT", call);
    free(call);
    return pg_connection_send(client->connection, sql_end(&sql), error) == SQL_PENDING;
}

void client_keep_reading(struct client *client, const struct client *other)
{
    client->connection->sibling = other != NULL ? other->connection : NULL;
}

cJSON *client_end_call(struct client *client, int64_t timeout_ms, struct error *error)
{
    /* The reply may have been read already, and then the socket has nothing to wait for. */
    struct pg_connection *connection = client->connection;
    enum sql_status status = pg_connection_advance(connection, error);
    if (status == SQL_PENDING)
        status = pg_connection_wait(connection, clock_now_ms() + timeout_ms, error);
    if (status != SQL_DONE)
        return NULL;
    return check_alloc(cJSON_Parse(pg_connection_value(connection, 0, "null")));
}
