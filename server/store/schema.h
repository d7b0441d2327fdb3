/* Makes an open connection ready for calls. These functions block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/pg_connection.h"
#include "store/target.h"

/* Begins the message of a call that timed out on a lock; the blockers follow. */
#define SCHEMA_LOCKED "the schema is locked: "

struct schema_state {
    int version; /* the last migration applied; 0 if the schema is not installed */
    bool direct; /* no pooler or proxy stands between us and the backend */
};

/* Takes one round trip. Fails with ERROR_REFUSED if the server is too old, or if the schema is too
 * new, belongs to another program or is closed to the role. */
bool schema_inspect(struct pg_connection *connection, const struct target *target,
                    int64_t deadline_ms, struct schema_state *state, struct error *error);

/* Applies the missing migrations, again after each lock timeout, and brings `state` up to date.
 * See migration_statements() for `was_lost`. */
bool schema_migrate(struct pg_connection *connection, const struct target *target, bool was_lost,
                    int64_t deadline_ms, struct schema_state *state, struct error *error);

/* Fails as schema_migrate() would on a schema that is not installed, and leaves nothing behind. */
bool schema_try_install(struct pg_connection *connection, const char *schema, int64_t deadline_ms,
                        struct error *error);

/* Names the transactions that have held up calls for a second, or is empty. The text lasts until
 * the next query. */
const char *schema_blockers(struct pg_connection *connection, const char *schema);

/* Puts those, if there are any, in place of the error of a query that was BUSY. Returns false. */
bool schema_name_blockers(struct pg_connection *connection, const char *schema,
                          struct error *error);

/* On a direct connection, listens and sets up the session for a long life. Behind a proxy it does
 * nothing: the backend may serve somebody else next. */
bool schema_listen(struct pg_connection *connection, const struct target *target,
                   const struct schema_state *state, int64_t deadline_ms, struct error *error);

/* Prepares a node's connection: inspects the schema, migrates it if need be, and listens. It moves
 * `deadline_ms` later for a migration, and leaves it to the caller to cancel at that time. */
bool schema_prepare(struct pg_connection *connection, const struct target *target, bool was_lost,
                    _Atomic int64_t *deadline_ms, struct error *error);

/* Adds to the error of SQL_DENIED the statements that grant what nodes need. */
bool schema_advise_grant(const struct pg_connection *connection, const char *schema,
                         struct error *error);

/* Adds the remedy for a role that may not migrate the schema from `version`. Both return false. */
bool schema_advise_install(const struct pg_connection *connection, const char *schema, int version,
                           struct error *error);
