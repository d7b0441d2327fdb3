#include "store/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/client_private.h"
#include "store/migration.h"
#include "store/sql.h"
#include "store/uri.h"
#include "json/json.h"

#define TIMEOUT_MS 10000
#define SAMPLES 7

/* reset_val is what a session of this role starts with, whatever we have set since. */
static const char facts_query[] =
    ") SELECT jsonb_object_agg(name, reset_val) || jsonb_build_object("
    "  'role', current_user, 'database', current_database(), 'pid', pg_backend_pid()::text,"
    "  'encoding', getdatabaseencoding(),"
    "  'now_ms', (date_part('epoch', clock_timestamp()) * 1000)::bigint::text,"
    "  'connections', (SELECT sum(numbackends)::text FROM pg_stat_database),"
    "  'may_create', coalesce("
    "      (SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE')"
    "       FROM ours), has_database_privilege(current_database(), 'CREATE'))::text,"
    "  'publication', (SELECT string_agg(quote_ident(pubname), ', ') FROM pg_publication"
    "      WHERE puballtables OR pubname IN ("
    "          SELECT pubname FROM pg_publication_tables JOIN ours ON schemaname = nspname)),"
    "  'missing', (SELECT min(wanted) FROM unnest('{server,paths,sessions,mains,guards,candidates,"
    "history,drains,once_keys}'::text[]) wanted WHERE NOT EXISTS ("
    "      SELECT FROM pg_class JOIN ours ON relnamespace = ours.oid WHERE relname = wanted)),"
    "  'lacking', (SELECT min(wanted || ' on ' || relname)"
    "      FROM pg_class c JOIN ours ON relnamespace = ours.oid,"
    "           unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) wanted"
    "      WHERE relkind = 'r' AND NOT has_table_privilege(c.oid, wanted)))"
    " FROM pg_settings WHERE name IN ('server_version', 'fsync', 'synchronous_commit',"
    "  'statement_timeout', 'idle_session_timeout', 'idle_in_transaction_session_timeout',"
    "  'transaction_timeout', 'max_connections', 'superuser_reserved_connections')";

static const char *text_of(const struct survey *survey, const char *name)
{
    return json_text(survey->strings, name, "");
}

static int64_t number_of(const struct survey *survey, const char *name)
{
    return strtoll(text_of(survey, name), NULL, 10);
}

static bool read_server(struct client *client, struct survey *survey, struct error *error)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "SET LOCAL statement_timeout = 0; "
                  "WITH ours AS (SELECT oid, nspname FROM pg_namespace WHERE nspname = ");
    sql_add_literal(&sql, client->target->schema);
    sql_add(&sql, "%s", facts_query);
    int64_t sent_wall_ms = clock_wall_ms();
    survey->strings = client_run(client, sql_end(&sql), clock_now_ms() + TIMEOUT_MS, error);
    if (survey->strings == NULL)
        return false;
    int64_t server_wall_ms = number_of(survey, "now_ms");
    survey->clock_ahead_ms =
        server_wall_ms - time_max(sent_wall_ms, time_min(server_wall_ms, clock_wall_ms()));
    survey->role = text_of(survey, "role");
    survey->database = text_of(survey, "database");
    survey->direct =
        !client->target->pooled && number_of(survey, "pid") == PQbackendPID(client->connection->pq);
    survey->server_version = text_of(survey, "server_version");
    survey->publication = text_of(survey, "publication");
    survey->encoding = text_of(survey, "encoding");
    survey->statement_timeout_ms = number_of(survey, "statement_timeout");
    survey->idle_session_timeout_ms = number_of(survey, "idle_session_timeout");
    survey->idle_in_transaction_timeout_ms =
        number_of(survey, "idle_in_transaction_session_timeout");
    survey->transaction_timeout_ms = number_of(survey, "transaction_timeout");
    survey->durable = strcmp(text_of(survey, "fsync"), "off") != 0 &&
                      strcmp(text_of(survey, "synchronous_commit"), "off") != 0;
    survey->connections = number_of(survey, "connections");
    survey->max_connections =
        number_of(survey, "max_connections") - number_of(survey, "superuser_reserved_connections");
    return true;
}

static void read_connection(const struct client *client, struct survey *survey)
{
    PGconn *connection = client->connection->pq;
    const char *address = PQhostaddr(connection);
    const char *mode = client->target->sslmode != NULL
                           ? client->target->sslmode
                           : uri_value(client->target->effective, "sslmode");
    survey->host = PQhost(connection);
    survey->port = PQport(connection);
    survey->local =
        address[0] == '\0' || strncmp(address, "127.", 4) == 0 || strcmp(address, "::1") == 0;
    survey->tls_protocol =
        PQsslInUse(connection) == 1 ? PQsslAttribute(connection, "protocol") : NULL;
    survey->tls_verified = mode != NULL && strcmp(mode, "verify-full") == 0;
}

static void read_schema(struct client *client, struct survey *survey)
{
    const char *schema = client->target->schema;
    struct error *error = &survey->schema_error;
    struct schema_state state;
    if (!schema_inspect(client->connection, client->target, clock_now_ms() + TIMEOUT_MS, &state,
                        error))
        return;
    *error = (struct error){0};
    survey->schema_version = state.version;
    if (state.version == 0) {
        schema_try_install(client->connection, schema, clock_now_ms() + TIMEOUT_MS, error);
    } else if (text_of(survey, "missing")[0] != '\0') {
        error_set(
            error, ERROR_REFUSED,
            "schema %s has lost its table %s; restore the table, or drop the schema so that the "
            "nodes install it again",
            sql_identifier(schema).text, text_of(survey, "missing"));
    } else if (state.version < migration_latest() &&
               strcmp(text_of(survey, "may_create"), "true") != 0) {
        error_set(error, ERROR_REFUSED, "the role may not create it");
        schema_advise_install(client->connection, schema, state.version, error);
    } else if (text_of(survey, "lacking")[0] != '\0') {
        error_set(error, ERROR_REFUSED, "the role lacks %s", text_of(survey, "lacking"));
        schema_advise_grant(client->connection, schema, error);
    }
}

bool survey_take(struct client *client, struct survey *survey, struct error *error)
{
    *survey = (struct survey){0};
    read_connection(client, survey);
    if (!read_server(client, survey, error))
        return false;
    (void)snprintf(survey->blockers, sizeof survey->blockers, "%s",
                   schema_blockers(client->connection, client->target->schema));
    read_schema(client, survey);
    return true;
}

void survey_free(struct survey *survey)
{
    cJSON_Delete(survey->strings);
}

static int compare_times(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

bool survey_time(struct client *client, bool commit, int64_t timeout_ms, int64_t *median_ms,
                 struct error *error)
{
    int64_t times_ms[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        struct sql sql;
        sql_begin(&sql);
        sql_add(&sql, "SELECT");
        if (commit) {
            /* A row lock is written to the log, so its commit is flushed like any other. */
            sql_add(&sql, " FROM %s.migrations LIMIT 1 FOR KEY SHARE",
                    sql_identifier(client->target->schema).text);
        }
        int64_t sent_ms = clock_now_ms();
        if (pg_connection_run(client->connection, sql_end(&sql), sent_ms + timeout_ms, error) !=
            SQL_DONE)
            return false;
        times_ms[i] = clock_now_ms() - sent_ms;
    }
    qsort(times_ms, COUNT_OF(times_ms), sizeof times_ms[0], compare_times);
    *median_ms = times_ms[SAMPLES / 2];
    return true;
}
