/* One open connection, which carries one query at a time. One thread uses it at a time. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include <libpq-fe.h>

#include "base/error.h"
#include "store/binary_array.h"
#include "store/encoding.h"
#include "store/pg_errors.h"

struct pg_connection {
    PGconn *pq;
    char encoding[ENCODING_NAME_SIZE]; /* of the database */
    int cancel_fd;                     /* blocking functions give up once this is readable; or -1 */
    bool sending;                      /* libpq has more to write */
    bool listening;                    /* it receives the notifications of the path */
    PGresult *result;     /* the last query's error, or else the last rows that it returned */
    struct error failure; /* once this is set, the connection counts as broken */
    struct error warning; /* from installing the schema, or empty */

    /* Optional: a connection with a query under way, which blocking functions keep reading. */
    struct pg_connection *sibling;
};

/* For pg_login(), which opens connections. Takes over `pq`, also on failure. */
struct pg_connection *pg_connection_new(PGconn *pq, int cancel_fd, struct error *error);
void pg_connection_close(struct pg_connection *connection);

/* Takes over `sql`; NULL stands for a failed allocation. Returns SQL_PENDING, SQL_BROKEN, or
 * SQL_FAILED for a text that the database's encoding cannot hold. */
enum sql_status pg_connection_send(struct pg_connection *connection, char *sql,
                                   struct error *error);

/* The same for one statement whose parameters are `count` arrays. */
enum sql_status pg_connection_send_arrays(struct pg_connection *connection, char *sql,
                                          const struct binary_array *arrays, size_t count,
                                          struct error *error);

/* What to wait for before the next transfer. For NULL, an entry that poll() ignores. */
struct pollfd pg_connection_pollfd(const struct pg_connection *connection);

/* Writes and reads what it can without blocking. Returns false if the connection is broken. */
bool pg_connection_transfer(struct pg_connection *connection, struct error *error);

/* Call this after a transfer. It fills in `error` unless the query is pending or done. */
enum sql_status pg_connection_status(struct pg_connection *connection, struct error *error);

/* A transfer, and then the status. */
enum sql_status pg_connection_advance(struct pg_connection *connection, struct error *error);

/* Blocks until the query has ended. At `deadline_ms` the connection counts as broken. */
enum sql_status pg_connection_wait(struct pg_connection *connection, int64_t deadline_ms,
                                   struct error *error);

/* Sends `sql`, and waits. */
enum sql_status pg_connection_run(struct pg_connection *connection, char *sql, int64_t deadline_ms,
                                  struct error *error);

/* A column of the first row, or `otherwise` for a null. The text lasts until the next query. */
const char *pg_connection_value(const struct pg_connection *connection, int column,
                                const char *otherwise);
