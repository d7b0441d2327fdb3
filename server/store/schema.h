/* Makes an open connection ready for calls. These functions block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/link.h"
#include "store/target.h"

struct schema_state {
    int version;      /* the last migration applied; 0 if the schema is not installed */
    bool direct;      /* no pooler or proxy stands between us and the backend */
    char channel[64]; /* of the path's notifications */
};

/* One round trip. A server that is too old, a schema that is too new, foreign or closed to the role
 * are ERROR_REFUSED. */
bool schema_inspect(struct link *link, const struct target *target, int64_t deadline_ms,
                    struct schema_state *state, struct error *error);

/* Applies the missing migrations, again after each lock timeout, and brings `state` up to date.
 * See migration_statements() for `was_lost`. */
bool schema_migrate(struct link *link, const struct target *target, bool was_lost,
                    int64_t deadline_ms, struct schema_state *state, struct error *error);

/* On a direct connection, listens and sets up the session for a long life. Behind a proxy it does
 * nothing: the backend may serve somebody else next. */
bool schema_listen(struct link *link, const struct schema_state *state, int64_t deadline_ms,
                   struct error *error);

/* Adds to the error of a call that was DENIED the statements that grant what nodes need. */
bool schema_advise_grant(const struct link *link, const char *schema, struct error *error);

/* The same for a role that may not migrate the schema from `version`. Both return false. */
bool schema_advise_install(const struct link *link, const char *schema, int version,
                           struct error *error);
