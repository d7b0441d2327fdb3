#include "store/schema.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/migration.h"
#include "store/sql.h"

#define RETRY_PAUSE_MS 250

bool schema_advise_grant(const struct link *link, const char *schema, struct error *error)
{
    const struct identifier name = sql_identifier(schema);
    const struct identifier role = sql_identifier(PQuser(link->connection));
    return error_set(error, ERROR_REFUSED,
                     "%s; have the schema's owner run: GRANT USAGE ON SCHEMA %s TO %s; "
                     "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %s TO %s; "
                     "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA %s TO %s",
                     error != NULL ? error->text : "", name.text, role.text, name.text, role.text,
                     name.text, role.text);
}

static bool refuse_foreign(const char *schema, struct error *error)
{
    return error_set(error, ERROR_REFUSED,
                     "schema %s holds objects that are not pgbaton's (%s); give pgbaton a schema "
                     "of its own with the `schema` setting",
                     sql_identifier(schema).text, error != NULL ? error->text : "");
}

static char *inspection(const struct target *target)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "SET LOCAL statement_timeout = '10s'; "
                  "SELECT max(version), max(oldest_program), pg_backend_pid(), 'pgbaton_' || md5(");
    sql_add_literal(&sql, target->schema);
    sql_add(&sql, " || '/' || ");
    sql_add_literal(&sql, target->path);
    sql_add(&sql, ") FROM %s.migrations", sql_identifier(target->schema).text);
    return sql_end(&sql);
}

static int number_at(const struct link *link, int column)
{
    return (int)strtol(link_value(link, column, "0"), NULL, 10);
}

bool schema_inspect(struct link *link, const struct target *target, int64_t deadline_ms,
                    struct schema_state *state, struct error *error)
{
    *state = (struct schema_state){0};
    if (PQserverVersion(link->connection) < STORE_OLDEST_SERVER * 10000) {
        return error_set(error, ERROR_REFUSED,
                         "PostgreSQL %d is too old; pgbaton needs %d or later",
                         PQserverVersion(link->connection) / 10000, STORE_OLDEST_SERVER);
    }
    switch (link_run(link, inspection(target), deadline_ms, error)) {
    case OUTCOME_DONE:
        break;
    case OUTCOME_MISSING:
        return true;
    case OUTCOME_DENIED:
        return schema_advise_grant(link, target->schema, error);
    case OUTCOME_CLASH:
        return refuse_foreign(target->schema, error);
    default:
        return false;
    }
    state->version = number_at(link, 0);
    /* A pooler makes up the process id that it gives its clients. */
    state->direct = !target->pooled && number_at(link, 2) == PQbackendPID(link->connection);
    (void)snprintf(state->channel, sizeof state->channel, "%s", link_value(link, 3, ""));
    if (number_at(link, 1) > migration_latest()) {
        return error_set(error, ERROR_REFUSED,
                         "schema %s is too new: it needs a program that knows version %d, and this "
                         "one knows %d; upgrade pgbaton",
                         sql_identifier(target->schema).text, number_at(link, 1),
                         migration_latest());
    }
    return true;
}

bool schema_advise_install(const struct link *link, const char *schema, int version,
                           struct error *error)
{
    if (version > 0) {
        return error_prefix(error, "schema %s needs an upgrade; run `pgbaton migrate` as its owner",
                            sql_identifier(schema).text);
    }
    const struct identifier name = sql_identifier(schema);
    const struct identifier role = sql_identifier(PQuser(link->connection));
    return error_set(error, ERROR_REFUSED,
                     "cannot install schema %s: %s; have an administrator run the output of "
                     "`pgbaton migrate --print`, or GRANT CREATE ON DATABASE %s TO %s (if the "
                     "schema exists: GRANT USAGE, CREATE ON SCHEMA %s TO %s)",
                     name.text, error != NULL ? error->text : "",
                     sql_identifier(PQdb(link->connection)).text, role.text, name.text, role.text);
}

/* Lets the calls that queued behind the last try go through. False if it is time to give up. */
static bool pause_for_retry(const struct link *link, int64_t deadline_ms)
{
    struct pollfd cancel = {link->cancel_fd, POLLIN, 0};
    return clock_now_ms() + RETRY_PAUSE_MS < deadline_ms && poll(&cancel, 1, RETRY_PAUSE_MS) <= 0;
}

/* The whole migration is one Query, so a client that freezes holds no lock. */
bool schema_migrate(struct link *link, const struct target *target, bool was_lost,
                    int64_t deadline_ms, struct schema_state *state, struct error *error)
{
    enum outcome outcome = OUTCOME_BUSY;
    do {
        outcome =
            link_run(link, migration_statements(target->schema, was_lost), deadline_ms, error);
    } while (outcome == OUTCOME_BUSY && pause_for_retry(link, deadline_ms));

    switch (outcome) {
    case OUTCOME_DONE:
        return schema_inspect(link, target, deadline_ms, state, error);
    case OUTCOME_DENIED:
        return schema_advise_install(link, target->schema, state->version, error);
    case OUTCOME_CLASH:
        return refuse_foreign(target->schema, error);
    default:
        return error_prefix(error, "cannot migrate schema %s", sql_identifier(target->schema).text);
    }
}

/* The keepalives free the connection slot of a vanished node in a minute, not in two hours. */
bool schema_listen(struct link *link, const struct schema_state *state, int64_t deadline_ms,
                   struct error *error)
{
    if (!state->direct)
        return true;
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql,
            "LISTEN %s; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; "
            "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 60000%s",
            sql_identifier(state->channel).text,
            PQserverVersion(link->connection) >= 140000 ? "; SET idle_session_timeout = 0" : "");
    enum outcome outcome = link_run(link, sql_end(&sql), deadline_ms, error);
    link->listening = outcome == OUTCOME_DONE;
    return outcome != OUTCOME_BROKEN;
}
