#include "store/pg_errors.h"

#include <string.h>

#include "base/check.h"

#define SQLSTATE_SIZE 5

/* A login that fails like this fails again. PgBouncer answers everything with 08P01, even that it
 * is full, so only there do words decide; if they change, the login is merely tried again. */
static const struct {
    const char *sqlstate;
    const char *words;
} login_refusals[] = {
    {"08P01", "authentication failed"},
    {"08P01", "no such database"},
    {"0A000", ""}, /* the database's encoding cannot be converted to UTF-8 */
    {"22023", ""}, /* a setting in `options` has a bad value */
    {"28000", ""}, /* no such role, or no line in pg_hba.conf */
    {"28P01", ""}, /* the password is wrong */
    {"3D000", ""}, /* no such database */
    {"42501", ""}, /* no right to connect */
    {"42601", ""}, /* `options` is malformed */
    {"42704", ""}, /* `options` names no setting */
};

/* libpq's own errors have no SQLSTATE. */
static const char *const libpq_refusals[] = {
    "no password supplied",  "certificate verify failed", "does not match host name",
    "certificate file",      "private key file",          "alert unknown ca",
    "does not support SSL",  "channel binding",           "definition of service",
    "service file",          "parse network address",     " value: \"",
    "invalid integer value",
};

static const struct {
    const char *prefix; /* a SQLSTATE, or a class of them */
    enum sql_status status;
    enum error_kind kind;
} sqlstates[] = {
    {"08", SQL_BROKEN, ERROR_UNAVAILABLE},    /* connection exception; also a pooler's errors */
    {"22", SQL_FAILED, ERROR_INVALID},        /* a bad value */
    {"23", SQL_FAILED, ERROR_REFUSED},        /* a constraint */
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
    {"53", SQL_EXHAUSTED, ERROR_UNAVAILABLE},
    {"54", SQL_FAILED, ERROR_REFUSED}, /* a limit of the server, such as the size of a row */
    {"55P03", SQL_BUSY, ERROR_UNAVAILABLE},
    {"57014", SQL_BUSY, ERROR_UNAVAILABLE},   /* statement_timeout */
    {"57P", SQL_BROKEN, ERROR_UNAVAILABLE},   /* shutdown, crash, terminated */
    {"58", SQL_EXHAUSTED, ERROR_UNAVAILABLE}, /* input or output failed */
    {"P0", SQL_FAILED, ERROR_REFUSED},        /* raised by a function, such as a trigger */
};

/* Finds the SQLSTATE in a line such as "... failed: FATAL:  28P01: password ...", or NULL. */
static const char *find_sqlstate(const char *line)
{
    const char *at = memmem(line, strcspn(line, "\n"), ":  ", 3);
    if (at == NULL || strspn(at + 3, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != SQLSTATE_SIZE ||
        strncmp(at + 3 + SQLSTATE_SIZE, ": ", 2) != 0)
        return NULL;
    return at + 3;
}

static void sort_login_failure(const char *line, struct error *error)
{
    const char *end = line + strcspn(line, "\n");
    const char *sqlstate = find_sqlstate(line);
    const char *cause = memmem(line, (size_t)(end - line), " failed: ", strlen(" failed: "));
    cause = cause != NULL ? cause + strlen(" failed: ") : line;
    cause = sqlstate != NULL ? sqlstate + SQLSTATE_SIZE + strlen(": ") : cause;
    error_set(error, ERROR_UNAVAILABLE, "%.*s", (int)(end - cause), cause);
    for (size_t i = 0; sqlstate != NULL && i < COUNT_OF(login_refusals); i++)
        if (strncmp(sqlstate, login_refusals[i].sqlstate, SQLSTATE_SIZE) == 0 &&
            strstr(error->text, login_refusals[i].words) != NULL)
            error->kind = ERROR_REFUSED;
    for (size_t i = 0; sqlstate == NULL && i < COUNT_OF(libpq_refusals); i++)
        if (strstr(error->text, libpq_refusals[i]) != NULL)
            error->kind = ERROR_REFUSED;
}

/* libpq may try twice, with and without TLS, and reports both. A server that is full and takes only
 * TLS refuses one of them for good, so a refusal is certain only if no try says otherwise. */
void pg_error_of_connect(const char *message, struct error *error)
{
    sort_login_failure(message, error);
    for (const char *end = strchr(message, '\n'); end != NULL && error->kind == ERROR_REFUSED;
         end = strchr(end + 1, '\n')) {
        struct error later;
        sort_login_failure(end + 1, &later);
        if (find_sqlstate(end + 1) != NULL && later.kind != ERROR_REFUSED)
            *error = later;
    }
}

bool pg_error_is_certain(const struct error *error)
{
    return error->kind == ERROR_REFUSED || error->kind == ERROR_INVALID;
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
