/* What the errors of libpq, the server and poolers mean for us. All are classified here. */
#pragma once

#include "base/error.h"

/* How a query has ended. Nothing was changed unless it is SQL_DONE or SQL_BROKEN. */
enum sql_status {
    SQL_PENDING,  /* it has not ended yet */
    SQL_DONE,     /* it has committed */
    SQL_BUSY,     /* it waited too long for a lock */
    SQL_DENIED,   /* the role lacks a right */
    SQL_MISSING,  /* there is no such schema, table or function */
    SQL_CONFLICT, /* an object of that name exists, or has other columns */
    SQL_FAILED,   /* any other error */
    SQL_BROKEN,   /* the connection is of no more use, and the query may yet commit */
};

/* Fills in `error` from libpq's verbose `message` about a failure to connect. It is ERROR_REFUSED
 * if trying again is useless until somebody acts, else ERROR_UNAVAILABLE. */
void pg_error_of_connect(const char *message, struct error *error);

/* Fills in `error` for a query that the server answered with `sqlstate` and `message`. */
enum sql_status pg_error_of_query(const char *sqlstate, const char *message, struct error *error);
