#include "store/pg_errors.h"

#include <string.h>

#include "base/check.h"

/* libpq reports a failure to connect only as text. The server's text holds a SQLSTATE, but poolers
 * use one SQLSTATE for everything and libpq's own errors have none, so phrases are matched too. */
static const char *const refusals[] = {
    ":  28000: ",
    ":  28P01: ",
    ":  3D000: ",
    ":  42501: ",
    ":  42601: ",
    ":  42704: ",
    ":  22023: ",
    "authentication failed",
    "no such database",
    "no such user",
    "user not found",
    "SSL required",
    "unsupported startup parameter",
    "no password supplied",
    "certificate",
    "private key file",
    "does not support SSL",
    "channel binding",
    "definition of service",
    "service file",
    "could not parse network address",
    " value: \"",
    "invalid integer value",
};

static const struct {
    const char *prefix; /* a SQLSTATE, or a class of them */
    enum sql_status status;
    enum error_kind kind;
} sqlstates[] = {
    {"08", SQL_BROKEN, ERROR_UNAVAILABLE},    /* connection exception; also a pooler's errors */
    {"22021", SQL_FAILED, ERROR_INVALID},     /* not UTF-8 */
    {"22P05", SQL_FAILED, ERROR_INVALID},     /* not in the database's encoding */
    {"25006", SQL_BROKEN, ERROR_UNAVAILABLE}, /* read-only: another host may be the writer */
    {"3F000", SQL_MISSING, ERROR_UNAVAILABLE},
    {"40001", SQL_BUSY, ERROR_UNAVAILABLE},
    {"40P01", SQL_BUSY, ERROR_UNAVAILABLE},
    {"42501", SQL_DENIED, ERROR_REFUSED},
    {"42703", SQL_CONFLICT, ERROR_REFUSED},
    {"42710", SQL_CONFLICT, ERROR_REFUSED},
    {"42723", SQL_CONFLICT, ERROR_REFUSED},
    {"42883", SQL_MISSING, ERROR_UNAVAILABLE},
    {"42P01", SQL_MISSING, ERROR_UNAVAILABLE},
    {"42P07", SQL_CONFLICT, ERROR_REFUSED},
    {"55P03", SQL_BUSY, ERROR_UNAVAILABLE},
    {"57014", SQL_BUSY, ERROR_UNAVAILABLE}, /* statement_timeout */
    {"57P", SQL_BROKEN, ERROR_UNAVAILABLE}, /* shutdown, crash, terminated */
};

void pg_error_of_connect(const char *message, struct error *error)
{
    enum error_kind kind = ERROR_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(message, refusals[i]) != NULL)
            kind = ERROR_REFUSED;
    /* The cause is the end of the first line, after the address and the SQLSTATE. */
    const char *end = message + strcspn(message, "\n");
    const char *cause = strstr(message, " failed: ");
    if (cause != NULL && cause < end)
        message = cause + strlen(" failed: ");
    const char *state = strstr(message, ":  ");
    size_t state_size = strlen(":  28P01: ");
    if (state != NULL && state + state_size < end && state[state_size - 2] == ':')
        message = state + state_size;
    error_set(error, kind, "%.*s", (int)(end - message), message);
}

enum sql_status pg_error_of_query(const char *sqlstate, const char *message, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(sqlstates); i++) {
        if (strncmp(sqlstate, sqlstates[i].prefix, strlen(sqlstates[i].prefix)) == 0) {
            error_set(error, sqlstates[i].kind, "%s%s",
                      sqlstates[i].status == SQL_BROKEN ? "lost the database: " : "", message);
            return sqlstates[i].status;
        }
    }
    error_set(error, ERROR_UNAVAILABLE, "%s", message);
    return SQL_FAILED;
}
