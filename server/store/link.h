/* One open connection, which carries one Query at a time. One thread uses it at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <libpq-fe.h>

#include "base/error.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_DONE,    /* committed */
    OUTCOME_BUSY,    /* it waited too long for a lock; nothing was done */
    OUTCOME_DENIED,  /* the role lacks a right; nothing was done */
    OUTCOME_MISSING, /* no such schema, table or function; nothing was done */
    OUTCOME_CLASH,   /* an object of that name exists, or has other columns; nothing was done */
    OUTCOME_FAILED,  /* any other error; nothing was done */
    OUTCOME_BROKEN,  /* the connection is of no more use; the Query may yet commit */
};

struct link {
    PGconn *connection;
    int cancel_fd; /* link_run() gives up once this is readable; or -1 */
    bool sending;  /* libpq has more to write */
    bool listening;
    PGresult *result;   /* of the last Query: its error, else the last rows that it returned */
    struct error ended; /* why the server is about to end the connection, or we should */
};

/* Takes over `connection`, also on failure. */
struct link *link_new(PGconn *connection, int cancel_fd, struct error *error);
void link_free(struct link *link);

/* Takes over `sql`; NULL stands for a failed allocation. Returns PENDING or BROKEN. */
enum outcome link_send(struct link *link, char *sql, struct error *error);

/* Moves what bytes it can, without blocking. False if the connection is broken. */
bool link_pump(struct link *link, struct error *error);

/* After link_pump(): how the Query has ended. Fills in `error` unless PENDING or DONE. */
enum outcome link_collect(struct link *link, struct error *error);

/* The three above, until the Query ends. It is BROKEN at `deadline_ms`. */
enum outcome link_run(struct link *link, char *sql, int64_t deadline_ms, struct error *error);

/* After DONE: a column of the first row, or `otherwise` for a null. It lasts until the next send.
 */
const char *link_value(const struct link *link, int column, const char *otherwise);
