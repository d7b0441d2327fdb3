#include "store/schema.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/migration.h"
#include "store/sql.h"

#define RETRY_PAUSE_MS 250
#define MIGRATE_TIMEOUT_MS 30000
#define BLOCKER_AGE_MS 1000
#define BLOCKERS_TIMEOUT_MS 2000

bool schema_advise_grant(const struct pg_connection *connection, const char *schema,
                         struct error *error)
{
    const struct identifier name = sql_identifier(schema);
    const struct identifier role = sql_identifier(PQuser(connection->pq));
    return error_set(error, ERROR_REFUSED,
                     "%s; have the schema's owner run: GRANT USAGE ON SCHEMA %s TO %s; "
                     "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %s TO %s; "
                     "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA %s TO %s",
                     error != NULL ? error->text : "", name.text, role.text, name.text, role.text,
                     name.text, role.text);
}

static bool refuse_foreign_objects(const char *schema, struct error *error)
{
    return error_set(error, ERROR_REFUSED,
                     "schema %s holds objects that are not pgbaton's (%s); give pgbaton a schema "
                     "of its own with the `schema` setting",
                     sql_identifier(schema).text, error != NULL ? error->text : "");
}

const char *schema_blockers(struct pg_connection *connection, const char *schema)
{
    char *query = migration_blockers_query(schema, BLOCKER_AGE_MS);
    struct error error;
    return pg_connection_run(connection, query, clock_now_ms() + BLOCKERS_TIMEOUT_MS, &error) ==
                   SQL_DONE
               ? pg_connection_value(connection, 0, "")
               : "";
}

bool schema_name_blockers(struct pg_connection *connection, const char *schema, struct error *error)
{
    const char *blockers = schema_blockers(connection, schema);
    return blockers[0] != '\0' && error_set(error, ERROR_UNAVAILABLE, SCHEMA_LOCKED "%s", blockers);
}

static char *inspect_query(const struct target *target)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql,
            "SET LOCAL statement_timeout = '10s'; SET LOCAL lock_timeout = '2s'; "
            "SELECT max(version), max(oldest_program), pg_backend_pid() FROM %s.migrations",
            sql_identifier(target->schema).text);
    return sql_end(&sql);
}

static int number_at(const struct pg_connection *connection, int column)
{
    return (int)strtol(pg_connection_value(connection, column, "0"), NULL, 10);
}

bool schema_inspect(struct pg_connection *connection, const struct target *target,
                    int64_t deadline_ms, struct schema_state *state, struct error *error)
{
    *state = (struct schema_state){0};
    if (PQserverVersion(connection->pq) < STORE_OLDEST_SERVER * 10000) {
        return error_set(error, ERROR_REFUSED,
                         "PostgreSQL %d is too old; pgbaton needs %d or later",
                         PQserverVersion(connection->pq) / 10000, STORE_OLDEST_SERVER);
    }
    switch (pg_connection_run(connection, inspect_query(target), deadline_ms, error)) {
    case SQL_DONE:
        break;
    case SQL_MISSING:
        return true;
    case SQL_DENIED:
        return schema_advise_grant(connection, target->schema, error);
    case SQL_CONFLICT:
        return refuse_foreign_objects(target->schema, error);
    case SQL_BUSY:
        return schema_name_blockers(connection, target->schema, error);
    default:
        return false;
    }
    state->version = number_at(connection, 0);
    /* A pooler makes up the process id that it gives its clients. */
    state->direct = !target->pooled && number_at(connection, 2) == PQbackendPID(connection->pq);
    if (number_at(connection, 1) > migration_latest()) {
        return error_set(error, ERROR_REFUSED,
                         "schema %s is too new: it needs a program that knows version %d, and this "
                         "one knows %d; upgrade pgbaton",
                         sql_identifier(target->schema).text, number_at(connection, 1),
                         migration_latest());
    }
    return true;
}

bool schema_advise_install(const struct pg_connection *connection, const char *schema, int version,
                           struct error *error)
{
    if (version > 0) {
        return error_prefix(error, "schema %s needs an upgrade; run `pgbaton migrate` as its owner",
                            sql_identifier(schema).text);
    }
    const struct identifier name = sql_identifier(schema);
    const struct identifier role = sql_identifier(PQuser(connection->pq));
    return error_set(error, ERROR_REFUSED,
                     "cannot install schema %s: %s; have an administrator run the output of "
                     "`pgbaton migrate --print`, or GRANT CREATE ON DATABASE %s TO %s (if the "
                     "schema exists: GRANT USAGE, CREATE ON SCHEMA %s TO %s)",
                     name.text, error != NULL ? error->text : "",
                     sql_identifier(PQdb(connection->pq)).text, role.text, name.text, role.text);
}

/* Lets the calls that queued behind the last try go through. False if it is time to give up. */
static bool pause_for_retry(const struct pg_connection *connection, int64_t deadline_ms)
{
    struct pollfd cancel = {connection->cancel_fd, POLLIN, 0};
    return clock_now_ms() + RETRY_PAUSE_MS < deadline_ms && poll(&cancel, 1, RETRY_PAUSE_MS) <= 0;
}

static bool check_migrated(struct pg_connection *connection, const char *schema, int version,
                           enum sql_status status, struct error *error)
{
    if (status == SQL_DENIED)
        return schema_advise_install(connection, schema, version, error);
    if (status == SQL_CONFLICT)
        return refuse_foreign_objects(schema, error);
    if (status == SQL_BUSY)
        schema_name_blockers(connection, schema, error);
    return status == SQL_DONE ||
           error_prefix(error, "cannot migrate schema %s", sql_identifier(schema).text);
}

/* The whole migration is one query, so a client that freezes holds no lock. */
bool schema_migrate(struct pg_connection *connection, const struct target *target, bool was_lost,
                    int64_t deadline_ms, struct schema_state *state, struct error *error)
{
    enum sql_status status = SQL_BUSY;
    do {
        status = pg_connection_run(connection, migration_statements(target->schema, was_lost),
                                   deadline_ms, error);
    } while (status == SQL_BUSY && pause_for_retry(connection, deadline_ms));
    return check_migrated(connection, target->schema, state->version, status, error) &&
           schema_inspect(connection, target, deadline_ms, state, error);
}

bool schema_try_install(struct pg_connection *connection, const char *schema, int64_t deadline_ms,
                        struct error *error)
{
    enum sql_status status =
        pg_connection_run(connection, migration_trial(schema), deadline_ms, error);
    return check_migrated(connection, schema, 0, status, error);
}

/* The keepalives free the connection slot of a vanished node in a minute, not in two hours. */
bool schema_listen(struct pg_connection *connection, const struct target *target,
                   const struct schema_state *state, int64_t deadline_ms, struct error *error)
{
    if (!state->direct)
        return true;
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "SELECT %s.listen_to(", sql_identifier(target->schema).text);
    sql_add_literal(&sql, target->path);
    sql_add(&sql,
            "); SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; "
            "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 60000%s",
            PQserverVersion(connection->pq) >= 140000 ? "; SET idle_session_timeout = 0" : "");
    enum sql_status status = pg_connection_run(connection, sql_end(&sql), deadline_ms, error);
    connection->listening = status == SQL_DONE;
    return status != SQL_BROKEN;
}

bool schema_prepare(struct pg_connection *connection, const struct target *target, bool was_lost,
                    _Atomic int64_t *deadline_ms, struct error *error)
{
    struct schema_state state;
    if (!schema_inspect(connection, target, TIME_NEVER, &state, error))
        return false;
    if (state.version < migration_latest()) {
        /* The migration gives up before the caller does, so that its own error is reported. */
        int64_t give_up_ms = *deadline_ms + MIGRATE_TIMEOUT_MS / 2;
        *deadline_ms += MIGRATE_TIMEOUT_MS;
        if (!schema_migrate(connection, target, was_lost, give_up_ms, &state, error))
            return false;
    }
    return schema_listen(connection, target, &state, TIME_NEVER, error);
}
