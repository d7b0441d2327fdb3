/* A node's one connection to PostgreSQL, without blocking: it connects, installs or checks the
 * schema, reconnects, and carries one call at a time.
 *
 * Every function in sql/ that the program calls is `SCHEMA.NAME(request jsonb) RETURNS json`. A
 * call is one message (a simple query), so a frozen client holds no lock and a pooler cannot split
 * it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/config.h"

struct heir;
struct store;

enum store_event_kind {
    STORE_CONNECTED,    /* the schema is usable; `text` is a warning from installing it, or "" */
    STORE_DISCONNECTED, /* an attempt failed, or the connection broke; a call under way is over */
    STORE_REPLY,        /* the call has committed; `text` is its JSON, or "null" */
    STORE_BUSY,         /* a lock held the call up, and it did nothing; `text` may name holders */
    STORE_REJECTED,     /* the call did nothing; one of its values or rows may be the cause */
    STORE_ERROR, /* the call did nothing, for a cause such as a full disk or a missing right */
    STORE_NOTIFICATION, /* a NOTIFY has arrived; `text` is its payload */
};

struct store_event {
    enum store_event_kind kind;
    bool listening;     /* STORE_CONNECTED: notifications can arrive */
    const char *text;   /* lasts until the next store_next_event() or store_send() */
    struct error error; /* as pg_errors.h sorts it */
};

/* Checks and copies `config`, and begins to connect. A bad URI or schema name is ERROR_INVALID. */
struct store *store_new(const struct store_config *config, int64_t lease_ms, struct error *error);

/* Does not wait for an attempt to connect that is under way. */
void store_free(struct store *store);

/* Offers the connection to `heir` whenever it falls idle. NULL takes the offer back for good. */
void store_set_heir(struct store *store, const struct heir *heir);

/* One descriptor for the store's whole life. When it is readable or store_wake_at_ms() has come,
 * call store_next_event() until it returns false. */
int store_fd(const struct store *store);
int64_t store_wake_at_ms(const struct store *store);
bool store_next_event(struct store *store, int64_t now_ms, struct store_event *event);

/* Whether it is connected and has no call under way. */
bool store_is_idle(const struct store *store);

/* PostgreSQL's name for the encoding of the database; empty until the first connection. */
const char *store_encoding(const struct store *store);

/* Sends a call; the store must be idle. It ends in exactly one of STORE_REPLY, STORE_BUSY,
 * STORE_REJECTED, STORE_ERROR and STORE_DISCONNECTED. At `deadline_ms` the connection is dropped,
 * never cancelled: a cancelled commit can report success. A server that has turned read-only is
 * dropped too.
 *
 * A `vital` call may use all its time, and if its function is missing the store connects anew, to
 * install the schema. Any other call must not cost the connection: the server ends it earlier. */
void store_send(struct store *store, const char *function, const char *request, int64_t deadline_ms,
                bool vital);

/* The same for a function with more arguments after the request: `texts`, up to a NULL. They spare
 * bulk data the way through JSON. */
void store_send_texts(struct store *store, const char *function, const char *request,
                      const char *const *texts, int64_t deadline_ms, bool vital);

/* Reconnects fast between these moments, to save a lease: a new attempt starts every twentieth of a
 * lease, even if earlier ones hang. At other times they go one at a time and back off. */
void store_retry_fast(struct store *store, int64_t from_ms, int64_t until_ms);
