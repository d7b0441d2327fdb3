/* Who is at fault when the database says no: the request, the server, the connection or the login.
 * This is decided here and nowhere else, by SQLSTATE wherever there is one. The callers keep the
 * fault there: only SQL_BROKEN costs a connection, and only ERROR_REFUSED ends the tries to
 * connect.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* How a query has ended. Nothing was changed unless it is SQL_DONE or SQL_BROKEN. */
enum sql_status {
    SQL_PENDING,   /* it has not ended yet */
    SQL_DONE,      /* it has committed */
    SQL_BUSY,      /* it waited too long for a lock, or ran too long */
    SQL_DENIED,    /* the role lacks a right */
    SQL_MISSING,   /* there is no such schema, table or function */
    SQL_CONFLICT,  /* an object of that name exists, or has other columns */
    SQL_EXHAUSTED, /* the server lacks memory or disk, whatever the query */
    SQL_FAILED, /* any other error: a value of the query, or a row that it met, may be the cause */
    SQL_BROKEN, /* the connection is of no more use, and the query may yet commit */
};

/* Fills in `error` from libpq's verbose `message` about a failure to connect. It is ERROR_REFUSED
 * if trying again is certainly useless until somebody acts, else ERROR_UNAVAILABLE. */
void pg_error_of_connect(const char *message, struct error *error);

/* Fills in `error` for a query that the server answered with `sqlstate` and `message`. */
enum sql_status pg_error_of_query(const char *sqlstate, const char *message, struct error *error);

/* Whether an error from here will come again until somebody acts. */
bool pg_error_is_certain(const struct error *error);
